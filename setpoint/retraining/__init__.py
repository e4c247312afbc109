"""New rows, drift, the challenger's test and promotion."""
