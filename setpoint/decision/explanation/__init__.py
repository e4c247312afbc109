"""The recommended point, and the reasons to believe it."""
