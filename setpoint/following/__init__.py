"""`setpoint live`: following a source, the log, the advice for now, and the control-room page."""
