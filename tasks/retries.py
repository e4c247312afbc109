"""Prefect's retries, for faults that may pass: of a database that is read, and of the MLflow store."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import task

from setpoint.common import interrupts
from setpoint.tasks.stage import TASK_OPTIONS
from setpoint.tracking.faults import explained, is_transient

R = TypeVar("R")

RETRY_DELAYS = [2, 8, 20]  # seconds: together, long enough for a server to restart
# A run makes hundreds of requests to the store. All but these become a task only once they have failed.
_ALWAYS_TASKS = ("log_artifacts", "create_model_version", "set_registered_model_alias")


def run_with_retries(name: str, function: Callable[[], R], may_pass: Callable[[Exception], bool]) -> R:
    """As a task of this name. Prefect stores an explained error, without secrets; the caller gets the original."""
    errors: list[Exception] = []

    @explained()
    def attempt() -> R:
        try:
            return function()
        except Exception as error:
            errors.append(error)
            raise

    def should_retry(task: Any, task_run: Any, state: Any) -> bool:
        if retry := may_pass(errors[-1]):
            print(f"Trying '{name}' again in {RETRY_DELAYS[len(errors) - 1]} s. {state.data}", file=sys.stderr)
        return retry

    retries = {"retries": len(RETRY_DELAYS), "retry_delay_seconds": RETRY_DELAYS, "retry_condition_fn": should_retry}
    interrupts.check()
    try:
        return task(attempt, name=name, task_run_name=name, **TASK_OPTIONS | retries)()
    except Exception:
        if not errors:  # Prefect itself has failed
            raise
    raise errors[-1]


class StoreRetries:
    """Sends one flow's requests to MLflow. Once a request has used up its retries, the store counts as lost."""

    def __init__(self) -> None:
        self.lost = False

    def __call__(self, name: str, request: Callable[[], R]) -> R:
        if self.lost or name not in _ALWAYS_TASKS:
            try:
                return request()
            except Exception as error:
                if self.lost or not is_transient(error):
                    raise
        try:
            return run_with_retries(f"MLflow: {name}", request, is_transient)
        except Exception as error:
            self.lost = is_transient(error)
            raise
