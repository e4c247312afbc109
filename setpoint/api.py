"""The Python interface. The command line calls these same functions."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from setpoint.decision.question import Question
from setpoint.errors import InputError
from setpoint.flows.embedded import run_flow
from setpoint.flows.request import Request
from setpoint.intake import take_in
from setpoint.predictor.declaring import declared_signs
from setpoint.predictor.loading import load
from setpoint.predictor.predictor import Predictor
from setpoint.results.expected import inputs_of, written_by_optimize, written_by_run
from setpoint.results.folder import choose_folder, require_no_model
from setpoint.results.result import Result
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.tracking.faults import explained
from setpoint.upkeep.identity import identified


@explained()
def run(
    study: str | Path | Study,
    data: pd.DataFrame | None = None,
    *,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """The whole pipeline. `data` stands in for `data.path`; each override is `key.path=value`."""
    study = load_study(study, overrides)
    folder, intake = choose_folder(out, written_by_run(study), inputs_of(study)), take_in(study, data)
    request = Request(identified(study, data), folder, workers, intake=intake, cluster=cluster)
    return Result(run_flow("study", "run_study", request))


@explained()
def optimize(
    study: str | Path | Study,
    model: str | Path | Predictor,
    *,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """New objectives or limits on a trained model. Only the study's `optimize` section is used."""
    study = load_study(study, overrides)
    if study.optimize is None:
        raise InputError("optimize: this is required, with `decisions` and `objectives`.")
    predictor = model if isinstance(model, Predictor) else load(model)
    Question(study.optimize, predictor.columns, predictor.targets, predictor.sample)
    declared_signs(study.model.gains, predictor.columns, predictor.targets)
    require_no_model(out, "new results")
    folder = choose_folder(out, written_by_optimize(study), inputs_of(study))
    request = Request(study, folder, workers, predictor=predictor, cluster=cluster)
    return Result(run_flow("study", "optimize_study", request))
