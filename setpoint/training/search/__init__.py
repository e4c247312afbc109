"""Choosing among models and settings, by cross-validation."""
