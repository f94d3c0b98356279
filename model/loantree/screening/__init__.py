"""What a tree may not ask about, and why."""
