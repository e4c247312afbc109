"""Which settings can be set, and why there may be none."""
