"""Which champion is a study's own.

A `name` in the study decides it. A default name comes from a file or a folder, and two studies can share one by
accident. So the decision record holds the study file's path, and a study at another path must share training rows.
"""

import socket
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.store_location import named_uri
from setpoint.preflight import LoadedTable, load_table
from setpoint.retraining.training_record import TrainingRecord, as_read
from setpoint.study.schema import Study
from setpoint.tracking.champion import RegistryState, fetch_results, local_champions, local_state
from setpoint.tracking.faults import explained


@explained()
def registry_state(name: str) -> RegistryState:
    if not named_uri():
        return local_state(name)
    from setpoint.tracking.registry import Registered, Store  # MLflow takes seconds to import

    return Registered(Store.open(), name).state()


def place_of(study: Study) -> str:
    """From the working folder, if the study lies there beside the store, so that both can move. Otherwise in full."""
    if study.file is None:
        return ""
    if not named_uri() and study.file.is_relative_to(here := Path.cwd().resolve()):
        return study.file.relative_to(here).as_posix()
    return f"{socket.gethostname()}::{study.file}"


def identified(study: Study, frame: pd.DataFrame | None = None) -> Study:
    """A study file's study under the name of its own champion, which is another if its folder was renamed."""
    if study.is_named or study.file is None:
        return study
    loaded, champions = cache(lambda: load_table(study, frame)), local_champions()
    if study.name not in champions and study.file.stem == "study":
        for name, state in champions.items():
            if state.record.place == place_of(study) and _shares_rows(state, loaded()):
                return study.model_copy(update={"name": name})
    require_own_champion(study, loaded)
    return study


def require_own_champion(study: Study, loaded: Callable[[], LoadedTable]) -> None:
    """The table is read only if the study's path does not decide it. A study made in Python has no path."""
    if study.is_named or not (state := registry_state(study.name)).version:
        return
    place = state.record.place
    # Early releases recorded no path. A store in the study's own folder is then taken to be that study's.
    at_home = not named_uri() and study.folder.resolve() == Path.cwd().resolve()
    if study.file and (place == place_of(study) if place else at_home):
        return
    if _lies_beside(place, study) or not _shares_rows(state, loaded()):
        raise InputError(
            f"The champion '{study.name}' in this store belongs to another study{f' ({place})' if place else ''}. "
            f"Give this one a `name` of its own. If they are one and the same, say so with `name: {study.name}`."
        )


def _lies_beside(place: str, study: Study) -> bool:
    """Two files in one working folder are two studies, even on one table. A clone has a working folder of its own."""
    other = Path(place.removeprefix(f"{socket.gethostname()}::")).absolute()
    return bool(study.file and other.is_relative_to(Path.cwd()) and other.is_file() and not other.samefile(study.file))


def _shares_rows(state: RegistryState, loaded: LoadedTable) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        trained_on = TrainingRecord.load(fetch_results(state.run_id, Path(scratch)) / "model")
    return bool(trained_on and trained_on.recognises(as_read(loaded)))
