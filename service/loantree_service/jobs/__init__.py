"""Work that is too long or too large for a serving process, and the files that it works on."""
