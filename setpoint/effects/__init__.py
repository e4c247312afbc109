"""What a move does: gains, dynamics, the unlogged disturbance, and control loops."""
