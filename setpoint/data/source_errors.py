"""Faults of a remote source that may pass. They stand apart from sql.py, whose SQLAlchemy is slow to import."""

from setpoint.common.errors import InputError


class SourceConnectionError(InputError):
    """The database gave no connection. It may be starting up or full, or the login may be wrong."""


class SourceDownError(SourceConnectionError):
    """Nothing listens at the address, the connection broke, or the database is locked. Waiting may help."""
