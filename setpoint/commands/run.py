"""`run` and `optimize`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from setpoint.commands.load import load
from setpoint.common.errors import InputError
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.flows.embedded import run_flow
from setpoint.flows.request import FlowRequest, read_ahead
from setpoint.predictor.predictor import Predictor
from setpoint.results.folder import choose_folder, inputs_of, require_no_model, written_by_optimize, written_by_run
from setpoint.results.result import Result
from setpoint.retraining.identity import identified
from setpoint.study.loading import load_study
from setpoint.study.schema import Study
from setpoint.tracking.faults import explained
from setpoint.training.declared_gains import declared_signs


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
    folder, loaded = choose_folder(out, written_by_run(study), inputs_of(study)), read_ahead(study, data)
    request = FlowRequest(identified(study, data), folder, workers, loaded=loaded, cluster=cluster)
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
    """New objectives or limits on a trained model. For a log, the study's table gives the plant as it is now."""
    study = load_study(study, overrides)
    if study.optimize is None:
        raise InputError("optimize: this is required, with `decisions` and `objectives`.")
    predictor = model if isinstance(model, Predictor) else load(model)
    OptimizationSpec(study.optimize, predictor.columns, predictor.targets, predictor.sample)
    declared_signs(study.model.gains, predictor.columns, predictor.targets)
    require_no_model(out, "new results")
    folder = choose_folder(out, written_by_optimize(study), inputs_of(study))
    request = FlowRequest(study, folder, workers, predictor=predictor, cluster=cluster)
    return Result(run_flow("optimize", "optimize_study", request))
