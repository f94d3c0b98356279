"""Measuring a model against outcomes."""
