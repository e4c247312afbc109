"""The optimisation problem: variables, objectives, limits, and what the data support."""
