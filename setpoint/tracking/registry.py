"""A study's model in the registry, and finding a run's results by its id or its model's address."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.exceptions import MlflowException

from setpoint.common.errors import InputError
from setpoint.common.store_location import default_root
from setpoint.common.wording import quoted
from setpoint.predictor.predictor import Predictor
from setpoint.tracking.champion import (
    CHAMPION,
    DECISION_TAG,
    DecisionRecord,
    RegistryState,
    fetch_results,
    fetched_model,
    lost,
)
from setpoint.tracking.display import DESCRIPTION
from setpoint.tracking.faults import explained
from setpoint.tracking.runs import Tracker
from setpoint.tracking.store import Store

_ABSENT = "RESOURCE_DOES_NOT_EXIST"


@explained()
def download_results(address: str, folder: Path) -> Path:
    store = Store.open()
    run_id = run_of_model(store, address) if address.startswith("models:/") else _starting_with(store, address)
    if (status := store.client.get_run(run_id).info.status) != "FINISHED" and not store.client.list_artifacts(run_id):
        raise InputError(f"The run {run_id} has no results; it is {status}.")
    return fetch_results(run_id, folder)


def _starting_with(store: Store, prefix: str) -> str:
    ids = [run.info.run_id for run in store.runs("tags.`setpoint.command` LIKE '%'")]  # child runs have no command
    if not (found := [run_id for run_id in ids if run_id.startswith(prefix)]):
        raise InputError(f"'{prefix}' is neither a results folder nor the id of a run in the MLflow store.")
    if len(found) > 1:
        raise InputError(f"'{prefix}' starts the ids of several runs: {quoted(found)}.")
    return found[0]


def run_of_model(store: Store, uri: str) -> str:
    """`models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    address = uri.removeprefix("models:/")
    name, mark, which = address.rpartition("@" if "@" in address else "/")
    if not mark:
        raise InputError(f"{uri}: write models:/NAME@champion or models:/NAME/VERSION.")
    find = store.client.get_model_version_by_alias if mark == "@" else store.client.get_model_version
    try:
        return find(name, which).run_id
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise  # the store has failed, and the model may well exist
        where = f" in {default_root()}" if store.root else ""
        raise InputError(f"There is no model {uri}{where}: {error.message}") from None


def register(tracker: Tracker, record: DecisionRecord) -> str:
    """A new version from the run's `model` artifact, with the run's description."""
    with suppress(MlflowException):  # it exists already; any other fault shows in the next call
        tracker.client.create_registered_model(tracker.name)
    source, tags = f"{tracker.run.info.artifact_uri}/model", {DECISION_TAG: record.text}
    description = tracker.outcome.get(DESCRIPTION, "")
    version = tracker.client.create_model_version(tracker.name, source, tracker.run_id, tags, description=description)
    return str(version.version)


@dataclass(frozen=True)
class Registered:
    """A study's model in the registry."""

    store: Store
    name: str

    def state(self) -> RegistryState:
        try:
            model = self.store.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != _ABSENT:
                raise
            return RegistryState()
        if CHAMPION in model.aliases:
            return self.version(str(model.aliases[CHAMPION]))
        return RegistryState(None, "", DecisionRecord.parse(model.tags.get(DECISION_TAG)))

    def version(self, number: str) -> RegistryState:
        try:
            found = self.store.client.get_model_version(self.name, number)
        except MlflowException as error:
            if error.error_code != _ABSENT:
                raise
            raise InputError(f"Version {number} of '{self.name}' is no longer in the registry.") from None
        return RegistryState(number, found.run_id, DecisionRecord.parse(found.tags.get(DECISION_TAG)))

    def write_record(self, version: str | None, record: DecisionRecord) -> None:
        """Without a champion, the record is a tag of the registered model."""
        if version:
            self.store.client.set_model_version_tag(self.name, version, DECISION_TAG, record.text)
        else:
            self.store.client.set_registered_model_tag(self.name, DECISION_TAG, record.text)

    def promote(self, version: str) -> None:
        """The version carries its decision record, so moving the alias changes champion and record at once."""
        if DECISION_TAG in self.store.client.get_registered_model(self.name).tags:
            self.store.client.delete_registered_model_tag(self.name, DECISION_TAG)
        self.store.client.set_registered_model_alias(self.name, CHAMPION, version)


def registered_names(store: Store) -> list[str]:
    models = list(page := store.client.search_registered_models())
    while page.token:
        models += (page := store.client.search_registered_models(page_token=page.token))
    return [model.name for model in models]


@explained()
def load_registered(uri: str) -> Predictor:
    """`models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
    store = Store.open()
    run_id = run_of_model(store, uri)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # NumPy leaves a damaged file open
        if not store.client.list_artifacts(run_id, "model"):
            raise lost(run_id, "the model")
        store.client.download_artifacts(run_id, "model", scratch)
        return fetched_model(run_id, Path(scratch))
