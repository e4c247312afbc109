"""Who the champion is, and what was last decided. For the default store this needs no MLflow import."""

import json
import shutil
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from setpoint.common.errors import InputError
from setpoint.common.store_location import DATABASE, connect, default_root, named_uri
from setpoint.common.wording import quoted
from setpoint.predictor.predictor import Predictor
from setpoint.results.manifest import damaged_files, local_artifacts, summary_in, write_summary
from setpoint.tracking.faults import MachineError, explained

CHAMPION, DECISION_TAG = "champion", "setpoint.decision"
_OF_CHAMPIONS = """SELECT name, version, run_id, value
    FROM registered_model_aliases JOIN model_versions USING (name, version)
    LEFT JOIN (SELECT name, version, value FROM model_version_tags WHERE key = :key) USING (name, version)
    WHERE alias = :alias"""
_OF_NAME = "SELECT value FROM registered_model_tags WHERE name = :name AND key = :key"


@dataclass(frozen=True)
class DecisionRecord:
    """The last decision, as a tag of the champion's version. The first four fields are fingerprints of its inputs."""

    data: str = ""
    recipe: str = ""  # all in the study that shapes the model
    rules: str = ""  # `retrain` and the user's expectations
    question: str = ""  # the `optimize` section
    results: str = ""  # the run that holds the current recommendation
    tried: str = ""  # the last recipe that was decided on; not `recipe` if faulty rows prevented training
    previous: str = ""  # the version that this one displaced
    withdrawn: str = ""  # the run of a model that was rolled back; its rows do not count as new
    place: str = ""  # the study file's path; see `place_of`
    waiting: str = ""  # a later run than `results` that trained nothing. Only `current/` has all of its files
    accepted: str = ""  # `retrain.accept`, a name a line; after a rollback, those that have stood there ever since

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return self.data, self.recipe, self.rules, self.question

    @property
    def text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def parse(cls, text: str | None) -> "DecisionRecord":
        values = json.loads(text or "{}")
        return cls(*(values.get(field.name, "") for field in fields(cls)))


@dataclass(frozen=True)
class RegistryState:
    version: str | None = None  # None: there is no champion
    run_id: str = ""
    record: DecisionRecord = DecisionRecord()

    @property
    def results(self) -> str:
        return self.record.results or self.run_id


@explained()
def local_state(name: str) -> RegistryState:
    """In the default store."""
    if not (default_root() / DATABASE).exists():
        return RegistryState()
    if state := local_champions().get(name):
        return state
    with connect(default_root()) as database:
        row = database.execute(_OF_NAME, {"name": name, "key": DECISION_TAG}).fetchone()
    return RegistryState(None, "", DecisionRecord.parse(row and row[0]))


@explained()
def local_champions() -> dict[str, RegistryState]:
    """By name. Empty if the user names a store."""
    if named_uri() or not (default_root() / DATABASE).exists():
        return {}
    with connect(default_root()) as database:
        rows = database.execute(_OF_CHAMPIONS, {"key": DECISION_TAG, "alias": CHAMPION}).fetchall()
    return {name: RegistryState(str(version), run_id, DecisionRecord.parse(tag)) for name, version, run_id, tag in rows}


@explained()
def fetch_results(run_id: str, folder: Path) -> Path:
    """Copy all of a run's files into this folder, or fail. MLflow reports success even if it finds none."""
    if local_artifacts(run_id).is_dir():
        shutil.copytree(local_artifacts(run_id), folder, dirs_exist_ok=True)
    else:
        from setpoint.tracking.store import Store

        folder.mkdir(parents=True, exist_ok=True)
        Store.open().client.download_artifacts(run_id, "", str(folder))
    if damaged := damaged_files(folder):
        raise lost(run_id, quoted(damaged))
    if "hashes" not in (summary := summary_in(folder)) and "model" in summary["files"]:
        fetched_model(run_id, folder)  # without hashes, only loading shows that it is whole
    write_summary(summary, folder)  # early releases wrote no hashes, and a user may have logged more files
    return folder


def fetched_model(run_id: str, folder: Path) -> Predictor:
    """If it does not load, the store is at fault, and not the user."""
    try:
        return Predictor.load(folder)
    except InputError as error:
        raise lost(run_id, f"the model ({error})" if any(folder.rglob("model.json")) else "the model") from None


def lost(run_id: str, what: str) -> MachineError:
    return MachineError(
        f"The MLflow store cannot deliver {what} of run {run_id}: the run's artifacts are missing, damaged or out of "
        "reach. Restore them, or the access to them. Nothing was replaced."
    )
