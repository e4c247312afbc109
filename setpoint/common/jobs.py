"""How pure jobs are run. The stages take a `Map`, and never know where their jobs go."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from setpoint.common import interrupts
from setpoint.common.environment import cores
from setpoint.common.progress import progress

J = TypeVar("J")
R = TypeVar("R")
OnResult = Callable[[int, Any], None] | None


class Map(Protocol):
    def __call__(
        self, function: Callable[[Any, J], R], shared: Any, jobs: Sequence[J], label: str, done: OnResult = None
    ) -> list[R]:
        """`function(shared, job)` for each job, in order. `done` hears of each result, with its job's place."""


@dataclass(frozen=True)
class LocalCores:
    """Threads: the kernels release the interpreter lock, and the table is not copied."""

    workers: int | None = None

    def __call__(
        self, function: Callable[[Any, J], R], shared: Any, jobs: Sequence[J], label: str, done: OnResult = None
    ) -> list[R]:
        pool = ThreadPoolExecutor(self.workers or cores())
        try:
            return collect([pool.submit(function, shared, job) for job in jobs], label, done, Future.result)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def collect(futures: list[Any], label: str, done: OnResult, outcome: Callable[[Any, float], Any]) -> list[Any]:
    """Waits in short spells, so that Ctrl-C is heard and each result is passed on soon after it is ready."""
    results: dict[int, Any] = {}
    with progress(label, len(futures)) as advance:
        while pending := [place for place in range(len(futures)) if place not in results]:
            interrupts.check()
            for place in [place for place in pending if futures[place].done()] or pending[:1]:
                try:
                    results[place] = outcome(futures[place], 0.2)
                except TimeoutError:  # the wait's, or the job's own
                    if futures[place].done() and (error := futures[place].exception()):
                        raise error from None
                    continue
                if done:
                    done(place, results[place])
                advance()
    return [results[place] for place in range(len(futures))]
