"""Models that are scored only to be seen: baselines, the study's rivals, and sweeps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.jobs import Map
from setpoint.study.model import Model
from setpoint.study.schema import Study
from setpoint.study.search import TRAINING_SHARE, Sweep
from setpoint.training.data import TrainingData
from setpoint.training.search.trials import Candidate, Trial, cross_validate

USUAL_SHARE = 0.75
_MOST_CELLS = 5_000_000  # a baseline learns nothing from more


@dataclass(frozen=True)
class Swept:
    sweep: Sweep
    trials: list[Trial]  # one for each of its points

    @property
    def table(self) -> pd.DataFrame:
        errors = [np.nan if trial.diverged else trial.error for trial in self.trials]
        return pd.DataFrame(self.sweep.points).assign(validation_error=errors)


def baselines(training_data: TrainingData) -> list[Model]:
    most = max(_MOST_CELLS // training_data.dataset.x.shape[1], 20_000)
    limit = {"rows": most} if training_data.dataset.measured.sum() > most else {}
    return [Model(kind=kind, **limit) for kind in ("mean", "linear", "ridge", "polynomial")]


def compare(training_data: TrainingData, study: Study, rows: np.ndarray, folds: int, run: Map) -> list[Trial]:
    """On the same folds as the search, so that the errors stand side by side."""
    parts = training_data.splitter.folds(rows, folds)
    candidates = [Candidate(model, "comparison", parts) for model in study.rivals]
    candidates += [Candidate(model, "baseline", parts) for model in baselines(training_data)]
    return cross_validate(training_data, candidates, run, "Comparing")


def run_sweep(training_data: TrainingData, study: Study, sweep: Sweep, rows: np.ndarray, run: Map) -> Swept:
    """Each point is one fit, on the first share of these rows, and is scored on the rest."""
    shares = sweep.over.get(TRAINING_SHARE, [USUAL_SHARE])
    parts = {share: [training_data.splitter.last_share(1 - share, rows)] for share in shares}
    candidates = [
        Candidate(study.swept(sweep, point), "sweep", parts[point.get(TRAINING_SHARE, USUAL_SHARE)])
        for point in sweep.points
    ]
    return Swept(sweep, cross_validate(training_data, candidates, run, "Sweeping"))
