"""Low-order transfer functions under a drifting disturbance."""
