"""Ways to find a network's weights. `registry.py` lists them by name."""
