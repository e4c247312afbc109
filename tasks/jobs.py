"""Jobs as named Prefect task runs: one for each trial's folds, each model's members and each scenario."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from threading import Event
from typing import Any

from prefect import task
from prefect.states import Cancelled

from setpoint.common.credentials import masked
from setpoint.common.environment import cores
from setpoint.common.jobs import OnResult, collect
from setpoint.common.wording import assignments
from setpoint.decision.problem.problem import Problem
from setpoint.tasks.stage import TASK_OPTIONS
from setpoint.tracking.faults import explained
from setpoint.training.fitting import Fit
from setpoint.training.search.leaderboard import spelt

# A task run costs about 10 ms of process time, the server's included, and a run takes 10 s or more.
MOST_TASK_RUNS = 100  # for one call of a `Map`


def job_name(label: str, shared: Any, job: Any) -> str:
    """The step's label, and the model with its settings or the scenario. A trial's folds have the same name."""
    match shared, job:
        case (_, Fit() as fit) | (_, (Fit() as fit, _)):
            model = fit.model
            subject = f"{model.estimator} {spelt(model.settings)}".strip()
            subject = f"{model.label} ({subject})" if model.label else subject
            subject += f", run {fit.repeat + 1}" if fit.repeat else ""
        case Problem() as problem, int(place):
            subject = assignments(problem.spec.scenarios[place].given.items())
        case _:
            subject = ""
    return masked(f"{label}: {subject}") if subject else label


def group_jobs(names: Sequence[str]) -> list[tuple[str, list[int]]]:
    """The name of each task run, and the places of its jobs. If there would be too many, neighbours share one."""
    groups = [(name, list(places)) for name, places in groupby(range(len(names)), names.__getitem__)]
    if len(groups) <= MOST_TASK_RUNS:
        return groups
    size, merged = ceil(len(groups) / MOST_TASK_RUNS), []
    for start in range(0, len(groups), size):
        (name, _), *others = batch = groups[start : start + size]
        places = [place for _, own in batch for place in own]
        merged.append((f"{name}, and {len(others)} more" if others else name, places))
    return merged


@dataclass(frozen=True)
class LocalTasks:
    """The `Map` of a flow on one machine.

    All jobs share one pool of threads, so that the folds of a single trial still use every core. A task run starts
    with its first job, and ends with its last.
    """

    workers: int | None = None

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], label: str, done: OnResult = None
    ) -> list[Any]:
        size, stopped = self.workers or cores(), Event()
        workers, task_threads = ThreadPoolExecutor(size), ThreadPoolExecutor(size)

        def run_task(name: str, turn: Future, own: list[Future]) -> None:
            turn.result()
            _await_jobs(name, lambda: _final_state(own, stopped), return_state=True)

        futures: list[Future] = []
        try:
            for name, places in group_jobs([job_name(label, shared, job) for job in jobs]):
                turn = workers.submit(lambda: None)  # done when a thread is free for the group's first job
                own = [workers.submit(function, shared, jobs[place]) for place in places]
                futures += own
                task_threads.submit(copy_context().run, run_task, name, turn, own)
            return collect(futures, label, done, Future.result)
        finally:
            stopped.set()
            workers.shutdown(wait=False, cancel_futures=True)
            task_threads.shutdown()


@task(name="jobs", task_run_name="{name}", **TASK_OPTIONS)
@explained()
def _await_jobs(name: str, final_state: Callable[[], Any]) -> Any:
    """Prefect cannot see into a closure, so it neither searches the jobs' results nor keeps them."""
    return final_state()


def _final_state(futures: list[Future], stopped: Event) -> Any:
    """Raises a job's error. Ctrl-C, or an error in another task run, cancels this one."""
    while wait(futures, timeout=0.1).not_done and not stopped.is_set():
        pass
    finished, unfinished = wait(futures, timeout=0)
    for future in finished:
        future.result()
    return Cancelled(message="The run was stopped.") if unfinished else None
