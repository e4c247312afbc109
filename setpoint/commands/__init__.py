"""One module a command, behind both the command line and the Python interface."""
