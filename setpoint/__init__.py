"""From a plant or lab table to a validated soft sensor and ranked operating points."""

import os

from setpoint.environment import NO_TELEMETRY, bypass_proxy_for_loopback
from setpoint.lazy import lazy_attributes

__version__ = "0.1.0"

os.environ.update(NO_TELEMETRY)  # Prefect and MLflow start theirs on import
bypass_proxy_for_loopback()

_PUBLIC = {
    "InputError": "errors",
    "Result": "results.result",
    "Study": "study.schema",
    "check": "checking",
    "compare": "comparing",
    "export": "exporting",
    "retrain": "retraining",
    "rollback": "retraining",
    "schedule": "scheduling",
    "init": "starter.command",
    "load": "predictor.loading",
    "net_flow": "decision.net_flow",
    "nsga2": "evolution.nsga2",
    "optimize": "api",
    "run": "api",
    "suggest": "suggesting",
}
__all__ = list(_PUBLIC)
__getattr__ = lazy_attributes(__name__, _PUBLIC)
