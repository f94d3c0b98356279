"""Adverse-action notices: what they say, how they look, and their record."""
