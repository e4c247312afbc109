"""Detectors of faults in a table, for training and for retraining."""
