"""From a cleaned table to a calibrated, tested predictor."""
