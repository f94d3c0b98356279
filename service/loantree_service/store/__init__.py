"""All that outlives a process, on SQLite or PostgreSQL through the same code."""
