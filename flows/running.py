"""What a flow needs around its stages: a draft folder, an MLflow run, and somewhere to send its jobs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

from threadpoolctl import threadpool_limits

from setpoint.common.captions import Captions
from setpoint.common.credentials import mask_logs
from setpoint.common.jobs import Map
from setpoint.common.store_location import default_root
from setpoint.flows.cluster import connected
from setpoint.flows.request import FlowRequest
from setpoint.preflight import LoadedTable
from setpoint.results.folder import staging
from setpoint.tasks.jobs import LocalTasks
from setpoint.tasks.retries import StoreRetries
from setpoint.tasks.stage import Run
from setpoint.tracking.runs import tracked
from setpoint.tracking.store import sending_through
from setpoint.training.search.resuming import resuming

mask_logs()  # before any flow starts, because Prefect sends its log to its server

FLOW_OPTIONS = {"flow_run_name": "{request.study.name}", "validate_parameters": False, "persist_result": False}


@contextmanager
def store_retries() -> Iterator[None]:
    with sending_through(StoreRetries()):
        yield


@contextmanager
def started(request: FlowRequest, command: str, captions: Captions) -> Iterator[Run]:
    jobs: AbstractContextManager[Map] = nullcontext(LocalTasks(request.workers))
    if request.cluster:
        jobs = connected(request.cluster, request.workers)
    # With one BLAS thread, sums add up in the same order on any number of cores.
    with (
        threadpool_limits(1),
        jobs as run,
        staging(request.out) as draft,
        tracked(request.study.name, command) as tracker,
    ):
        yield Run(request.study, draft, tracker, run, captions)


@contextmanager
def resumable(run: Run, loaded: LoadedTable) -> Iterator[Run]:
    with resuming(run.map, default_root() / "unfinished", run.study, loaded.digest) as jobs:
        yield replace(run, map=jobs)
