"""Jobs as Prefect tasks on a Dask cluster. Everything travels over the network: no disk is shared."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from prefect import Flow, task
from prefect.context import FlowRunContext, get_settings_context
from prefect.settings import PREFECT_API_URL
from threadpoolctl import threadpool_limits

from setpoint import __version__
from setpoint.common.environment import LOOPBACK, cores
from setpoint.common.errors import InputError
from setpoint.common.jobs import OnResult, collect
from setpoint.tasks.jobs import job_name
from setpoint.tasks.stage import TASK_OPTIONS

_WORKER_TIMEOUT = 60  # seconds without any worker


class _Opaque:
    """Prefect and Dask both search their arguments, and neither can see into slots."""

    __slots__ = ("content",)

    def __init__(self, content: Any) -> None:
        self.content = content


def _work(name: str, function: Callable[[Any, Any], Any], shared: _Opaque, job: _Opaque) -> _Opaque:
    """`name` is for the task run."""
    _one_blas_thread()
    return _Opaque(function(shared.content, job.content))


_work_as_task = task(_work, name="job", task_run_name="{name}", **TASK_OPTIONS)


@cache
def _one_blas_thread() -> None:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be limited)

    threadpool_limits(1)


def _version() -> str:
    return __version__


def _unchanged(wrapped: _Opaque) -> _Opaque:
    return wrapped


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._sent: dict[int, tuple[Any, Any]] = {}
        hosts = {urlsplit(address).hostname for address in client.nthreads()}
        # A worker on another machine cannot report to a server on this one's loopback.
        self._reports = hosts <= set(LOOPBACK) or urlsplit(PREFECT_API_URL.value()).hostname not in LOOPBACK

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], label: str, done: OnResult = None
    ) -> list[Any]:
        if id(shared) not in self._sent:
            # As a task and not by `scatter`: the scheduler then keeps a copy, so that any worker may be lost.
            with warnings.catch_warnings(action="ignore"):
                self._sent[id(shared)] = shared, self.client.submit(_unchanged, _Opaque(shared), pure=False)
        work = _work_as_task if self._reports else _work
        sent, flow_run, settings = self._sent[id(shared)][1], FlowRunContext.get(), get_settings_context()
        # Prefect pickles the flow with each task. A worker never calls it, and its decorators may not pickle.
        stand_in = Flow(_version, name=flow_run.flow.name)
        names = [job_name(label, shared, job) for job in jobs]

        def submit() -> list[Any]:
            # Prefect sends each task the parameters of its flow and its parent, which would be the table again.
            with settings.model_copy(), flow_run.model_copy(update={"parameters": {}, "flow": stand_in}):
                return [
                    self.client.submit(work, name, function, sent, _Opaque(job), pure=False, priority=-place)
                    for place, (name, job) in enumerate(zip(names, jobs, strict=True))
                ]

        futures = Context().run(submit)
        try:
            return collect(futures, label, done, self._outcome)
        finally:
            self.client.cancel(futures)

    def _outcome(self, future: Any, timeout: float) -> Any:
        try:
            return future.result(timeout).content
        except TimeoutError:
            _require_worker(self.client)
            raise


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[Cluster]:
    """`address` is a scheduler's, or `local` for worker processes on this machine."""
    try:
        from distributed import LocalCluster
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise InputError("--cluster needs Dask: in setpoint's source, run pip install .[dask].") from None
    # Importing Dask sets INFO, and Prefect's handler would print it all. Errors reach the caller as exceptions.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        if address == "local":
            local = LocalCluster(
                n_workers=workers or cores(),
                threads_per_worker=1,
                memory_limit=0,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(PrefectDaskClient(address, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"--cluster {address}: no Dask scheduler answers there ({error}).") from None
        _require_worker(client)
        try:
            versions = set(client.run(_version).values())
        except Exception as error:  # whatever a worker raises on failing to import this module
            raise InputError(f"--cluster {address}: each worker needs setpoint[dask] installed ({error}).") from None
        if versions != {__version__}:
            raise InputError(f"--cluster {address}: workers have setpoint {', '.join(versions)}, not {__version__}.")
        yield Cluster(client)


def _require_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT)
    except TimeoutError:
        raise ConnectionError(f"The Dask cluster has had no worker for {_WORKER_TIMEOUT} s.") from None
