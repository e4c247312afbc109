"""The model folder as an MLflow model, and its versions in the registry."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.exceptions import MlflowException

from setpoint.errors import InputError
from setpoint.predictor.predictor import Predictor
from setpoint.tracking.faults import explained
from setpoint.tracking.finding import run_of_model
from setpoint.tracking.runs import Tracker
from setpoint.tracking.standing import CHAMPION, NOTE, Note, Standing, fetched_model, lost
from setpoint.tracking.store import Store

_ABSENT = "RESOURCE_DOES_NOT_EXIST"


def register(tracker: Tracker, note: Note) -> str:
    """A new version from the run's `model` artifact."""
    with suppress(MlflowException):  # it exists already; any other fault shows in the next call
        tracker.client.create_registered_model(tracker.name)
    source = f"{tracker.run.info.artifact_uri}/model"
    return str(tracker.client.create_model_version(tracker.name, source, tracker.run_id, {NOTE: note.text}).version)


@dataclass(frozen=True)
class Registered:
    """A study's model in the registry."""

    store: Store
    name: str

    def standing(self) -> Standing:
        try:
            model = self.store.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != _ABSENT:
                raise
            return Standing()
        if CHAMPION in model.aliases:
            return self.version(str(model.aliases[CHAMPION]))
        return Standing(note=Note.parse(model.tags.get(NOTE)))

    def version(self, number: str) -> Standing:
        try:
            found = self.store.client.get_model_version(self.name, number)
        except MlflowException as error:
            if error.error_code != _ABSENT:
                raise
            raise InputError(f"Version {number} of '{self.name}' is no longer in the registry.") from None
        return Standing(number, found.run_id, Note.parse(found.tags.get(NOTE)))

    def write(self, version: str | None, note: Note) -> None:
        """Without a champion, the note stays with the model's name."""
        if version:
            self.store.client.set_model_version_tag(self.name, version, NOTE, note.text)
        else:
            self.store.client.set_registered_model_tag(self.name, NOTE, note.text)

    def crown(self, version: str) -> None:
        """The version has its note already, so that one write moves both."""
        if NOTE in self.store.client.get_registered_model(self.name).tags:
            self.store.client.delete_registered_model_tag(self.name, NOTE)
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
