"""`suggest`: the next experiments, by Bayesian optimisation."""
