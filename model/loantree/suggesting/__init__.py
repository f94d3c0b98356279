"""The changes that would turn a decline into an approval."""
