"""What all stages share: how one becomes a Prefect task, and the run that it belongs to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from setpoint.common import interrupts
from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.common.jobs import Map
from setpoint.study.schema import Study
from setpoint.tracking.faults import explained
from setpoint.tracking.runs import Tracker

P = ParamSpec("P")
R = TypeVar("R")

# Whatever a user's Prefect profile sets as the default: a stage that ran again would log its results twice.
TASK_OPTIONS = {"cache_policy": NO_CACHE, "persist_result": False, "retries": 0}


@dataclass(frozen=True)
class Run:
    study: Study
    draft: Path  # where result files are written until the run has succeeded
    tracker: Tracker
    map: Map
    captions: Captions
    findings: list[Finding] = field(default_factory=list)


def stage(function: Callable[P, R]) -> Callable[P, R]:
    """A task whose arguments Prefect neither hashes nor searches: on big tables either would outlast the work.

    Prefect stores the exception that ends a task, so it is explained, and rid of secrets, inside the task.
    """
    as_task = task(explained()(function), task_run_name=function.__name__.replace("_", " "), **TASK_OPTIONS)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        interrupts.check()
        return as_task(*map(quote, args), **{name: quote(value) for name, value in kwargs.items()})

    return call
