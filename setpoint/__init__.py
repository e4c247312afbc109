"""From a plant or lab table to a validated soft sensor and ranked operating points."""

import os

from setpoint.common.environment import NO_TELEMETRY, bypass_proxy_for_loopback
from setpoint.common.lazy import lazy_attributes

__version__ = "0.1.0"

os.environ.update(NO_TELEMETRY)  # Prefect and MLflow start theirs on import
bypass_proxy_for_loopback()

_PUBLIC = {
    "InputError": "common.errors",
    "Result": "results.result",
    "Study": "study.schema",
    "check": "commands.check",
    "compare": "commands.compare",
    "export": "commands.export",
    "retrain": "commands.retrain",
    "rollback": "commands.retrain",
    "schedule": "commands.schedule",
    "init": "commands.init.command",
    "live": "commands.live",
    "load": "commands.load",
    "net_flow": "decision.ranking.net_flow",
    "nsga2": "evolution.nsga2",
    "optimize": "commands.run",
    "run": "commands.run",
    "suggest": "commands.suggest",
    "trial": "commands.trial",
    "verify": "commands.verify",
}
__all__ = list(_PUBLIC)
__getattr__ = lazy_attributes(__name__, _PUBLIC)
