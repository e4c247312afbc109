"""What every other folder builds on. It imports none of them."""
