"""`setpoint init`: a table's first study, and its workflow."""
