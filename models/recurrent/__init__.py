"""The gated recurrent network."""
