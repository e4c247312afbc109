"""Opening the MLflow store: the one that the user names, or else SQLite in `mlruns/`."""

import atexit
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from setpoint.common.errors import InputError
from setpoint.common.ownership import Owner
from setpoint.common.store_location import checkpoint, connect, default_root, follow_move, named_uri, sqlite_uri
from setpoint.tracking.faults import MachineError, explained
from setpoint.tracking.retrying import RetryingClient, Sender
from setpoint.tracking.schema import bring_up_to_date, require_up_to_date

logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # errors reach the caller; MLflow would add its tracebacks

# The UI's links to an experiment of no known kind lead to GenAI traces.
_EXPERIMENT_TAGS = {"setpoint.study": "true", "mlflow.experimentKind": "custom_model_development"}
_FOR_SERVERS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # its own retries last for minutes
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # two links for each child run, credentials and all
}
_SENDER: ContextVar[Sender | None] = ContextVar("sender", default=None)


@contextmanager
def sending_through(sender: Sender) -> Iterator[None]:
    """A store that is opened in this block hands each request to `sender`. That is how a flow retries them."""
    token = _SENDER.set(sender)
    try:
        yield
    finally:
        _SENDER.reset(token)


@dataclass(frozen=True)
class Store:
    client: MlflowClient
    root: Path | None  # None for a store that the user named

    @classmethod
    def open(cls) -> "Store":
        with explained():
            uri, root = named_uri(), default_root()
            connect_client = partial(_named_client, uri) if uri else partial(_local_client, root)
            send = _SENDER.get()
            client = RetryingClient(send("connect", connect_client), send) if send else connect_client()
            store = cls(client, None if uri else root)
            store._close_dead_runs()
        return store

    def release(self) -> None:
        """Leave the database whole and closed, so that the folder can be copied or replaced. It opens again on use."""
        if self.root:
            _disconnect(self.client)
            checkpoint(self.root)

    def experiment(self, name: str) -> str:
        """The id of the study's experiment, made on first use."""
        if (found := self.client.get_experiment_by_name(name)) is None:
            artifacts = (self.root / "artifacts").as_uri() if self.root else None
            try:
                return self.client.create_experiment(name, artifacts, _EXPERIMENT_TAGS)
            except MlflowException:
                if (found := self.client.get_experiment_by_name(name)) is None:  # not just another run being first
                    raise
        if found.lifecycle_stage == "deleted":
            raise InputError(f"The MLflow experiment '{name}' was deleted. Restore it, or give the study another name.")
        for key in _EXPERIMENT_TAGS.keys() - found.tags.keys():
            self.client.set_experiment_tag(found.experiment_id, key, _EXPERIMENT_TAGS[key])
        return found.experiment_id

    def studies(self) -> list[Experiment]:
        return list(_pages(partial(self.client.search_experiments, filter_string="tags.`setpoint.study` = 'true'")))

    def last_used(self, studies: list[Experiment]) -> Experiment | None:
        """The one with the newest run."""
        by_id = {study.experiment_id: study for study in studies}
        newest = self.client.search_runs(list(by_id), max_results=1, order_by=["start_time DESC"]) if by_id else []
        return by_id[newest[0].info.experiment_id] if newest else None

    def runs(self, condition: str) -> list[Run]:
        """The runs of all studies that meet an MLflow search filter."""
        ids = [study.experiment_id for study in self.studies()]
        return list(_pages(partial(self.client.search_runs, ids, condition))) if ids else []

    def _close_dead_runs(self) -> None:
        if self.root:  # MLflow's search loads every experiment, so it grows slow with the store
            with connect(self.root) as database:
                if not database.execute("SELECT 1 FROM runs WHERE status = 'RUNNING' LIMIT 1").fetchall():
                    return
        for run in self.runs("attributes.status = 'RUNNING'"):
            if (owner := Owner.from_tags(run.data.tags)) and owner.is_dead:
                with suppress(MlflowException):  # this user may only read
                    if self.client.get_run(run.info.run_id).info.status == "RUNNING":  # it may just have ended well
                        self.client.set_terminated(run.info.run_id, "KILLED")


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def _named_client(uri: str) -> MlflowClient:
    """One quick try comes first, so that a wrong address is reported at once."""
    for setting, value in _FOR_SERVERS.items():
        os.environ.setdefault(setting, value)
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)  # it announces each retry
    if uri.startswith(("http://", "https://")):
        http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=10, raise_on_status=False)
    elif uri.startswith(("postgresql", "mysql", "mssql", "sqlite")):
        try:
            require_up_to_date(uri)
        except ImportError as error:
            raise MachineError(f"MLFLOW_TRACKING_URI needs a database driver: {error}.") from None
    return MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI", uri))


def _local_client(root: Path) -> MlflowClient:
    root.mkdir(exist_ok=True)
    with FileLock(root / "mlflow.lock"):  # MLflow's migrations are not safe in two processes at once
        bring_up_to_date(root)
        with connect(root) as database:
            database.execute("PRAGMA journal_mode=WAL")
        client = MlflowClient(sqlite_uri(root), sqlite_uri(root))
        follow_move(root)
    _checkpoint_at_exit(root)
    return client


def _disconnect(client: MlflowClient) -> None:
    """MLflow keeps its connections for the life of the process, and has no public way to close them."""
    for part in (client._tracking_client, client._get_registry_client()):
        part.store.engine.dispose()


@cache
def _checkpoint_at_exit(root: Path) -> None:
    atexit.register(checkpoint, root)
