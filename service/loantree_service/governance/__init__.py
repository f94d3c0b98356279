"""Changing the live model with care: what would change, and when to hold back."""
