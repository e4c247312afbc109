"""Trials on the plant: planning one, and reading from the log what it showed."""
