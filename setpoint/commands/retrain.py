"""`retrain` and `rollback`."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from setpoint.common.errors import InputError, suggestion
from setpoint.flows.embedded import run_flow
from setpoint.flows.request import FlowRequest, read_ahead
from setpoint.results.folder import choose_folder, inputs_of, written_by_retrain
from setpoint.results.result import Result, shortest
from setpoint.retraining.current import Current
from setpoint.retraining.identity import identified
from setpoint.retraining.unchanged import unchanged
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.tracking.champion import fetch_results, fetched_model
from setpoint.tracking.faults import explained


@explained()
def retrain(
    study: str | Path | Study,
    data: pd.DataFrame | None = None,
    *,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """Train a challenger on new rows, and promote it only if it is better. See `summary["decision"]`."""
    study = identified(load_study(study, overrides), data)
    with Current.of(study.name).lock():  # before the table is read, or a call that waited would bring an older one
        loaded, folder = read_ahead(study, data), choose_folder(out, written_by_retrain(study), inputs_of(study))
        request = FlowRequest(study, folder, workers, loaded=loaded, cluster=cluster)
        same_as_before = unchanged(study, loaded, folder) if loaded else None
        result = Result(same_as_before or run_flow("retrain", "retrain_study", request))
        _ = result.summary  # read it under the lock: the next call may write to the same folder
    return result


@explained()
def rollback(study: str | Path | Study | None = None) -> str:
    """Make the previous champion the champion again. `study` may also be a model's name."""
    from setpoint.tracking.registry import Registered, registered_names  # MLflow takes seconds to import
    from setpoint.tracking.store import Store

    store = Store.open()
    model = Registered(store, _name(study, registered_names(store)))
    current = Current.of(model.name)
    with current.lock():
        now = model.state()
        if not now.record.previous or not now.version:
            raise InputError(f"'{model.name}' has no earlier champion to go back to.")
        earlier = model.version(now.record.previous)
        with tempfile.TemporaryDirectory() as scratch:  # a model that does not load must not be promoted
            fetched_model(earlier.run_id, fetch_results(earlier.run_id, Path(scratch)))
        # The data and the study have been decided on. Only the recommendation may be out of date.
        decided = {key: getattr(now.record, key) for key in ("data", "recipe", "rules", "tried", "place", "accepted")}
        withdrawn = now.record.withdrawn or now.run_id
        with current.replaced(earlier.results):
            model.write_record(earlier.version, replace(earlier.record, **decided, withdrawn=withdrawn, waiting=""))
            model.promote(now.record.previous)
    return (
        f"Version {earlier.version} of '{model.name}' is the champion again, in place of version {now.version}. "
        f"Its results are in {shortest(current.folder)}."
    )


def _name(study: str | Path | Study | None, names: list[str]) -> str:
    if study is None and Path("study.yaml").is_file():
        study = "study.yaml"
    if isinstance(study, Study) or (study and Path(study).is_file()):
        study = identified(load_study(study)).name
    if not names:
        raise InputError("The store has no models. Roll back in the folder where the study was trained.")
    if study is None and len(names) > 1:
        raise InputError(f"Name the study file or the model to roll back. {suggestion('', names)}")
    if study is not None and str(study) not in names:
        raise InputError(f"There is no study file or model '{study}'. {suggestion(study, names)}")
    return str(study or names[0])
