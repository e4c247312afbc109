"""What each kind of model has learnt, and how it predicts."""
