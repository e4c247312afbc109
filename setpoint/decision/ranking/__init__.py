"""Pareto fronts, ranked by Net Flow."""
