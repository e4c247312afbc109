"""Scoring candidate models by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from setpoint.common import statistics
from setpoint.common.jobs import Map
from setpoint.data.dataset import Dataset
from setpoint.data.splitting import Part
from setpoint.models.base import Learned
from setpoint.study.model import Model
from setpoint.training.data import TrainingData
from setpoint.training.fitting import Fit, Fitted, fit, predict_rows


@dataclass(frozen=True)
class Candidate:
    model: Model
    role: str  # "trial" and "confirmation" may be delivered; "baseline", "comparison" and "sweep" are only shown
    folds: list[Part]
    repeat: int = 0
    averaged: int = 1  # fits in each fold


@dataclass(frozen=True)
class Trial:
    model: Model
    role: str
    predicted: np.ndarray  # (rows, targets), out of fold; NaN on rows outside the folds
    variance: np.ndarray | float  # among the fits that were averaged
    rmse: np.ndarray  # for each target, like the next two; infinite if it diverged
    mae: np.ndarray
    relative: np.ndarray  # RMSE over the target's spread
    seconds: float
    learned: Learned  # the record of the first fold

    @property
    def error(self) -> float:
        return float(self.relative.mean())

    @property
    def diverged(self) -> bool:
        return not np.isfinite(self.error)


def cross_validate(training_data: TrainingData, candidates: Sequence[Candidate], run: Map, label: str) -> list[Trial]:
    jobs = [
        (Fit(candidate.model, fold.seen, number, repeat=candidate.repeat), fold.unseen)
        for candidate in candidates
        for place, fold in enumerate(candidate.folds)
        for number in range(place * candidate.averaged, (place + 1) * candidate.averaged)
    ]
    outcomes = iter(run(validate, training_data, jobs, label))
    return [
        _trial(training_data.dataset, each, list(islice(outcomes, len(each.folds) * each.averaged)))
        for each in candidates
    ]


def validate(training_data: TrainingData, job: tuple[Fit, np.ndarray]) -> tuple[Fitted, np.ndarray]:
    """The record of a fit, without its weights, and its predictions for the unseen rows."""
    fitted, unseen = fit(training_data, job[0]), job[1]
    if fitted.member is None:
        return fitted, np.full((unseen.sum(), len(training_data.dataset.targets)), np.inf)
    return replace(fitted, member=None), predict_rows(fitted.member, training_data.dataset, unseen)


def _trial(dataset: Dataset, candidate: Candidate, outcomes: list[tuple[Fitted, np.ndarray]]) -> Trial:
    predicted, averaged = np.full(dataset.y.shape, np.nan), candidate.averaged
    variance = np.zeros(dataset.y.shape) if averaged > 1 else 0.0
    for place, fold in enumerate(candidate.folds):
        each = np.clip([values for _, values in outcomes[place * averaged : (place + 1) * averaged]], *dataset.limits)
        predicted[fold.unseen] = each.mean(axis=0)
        if isinstance(variance, np.ndarray) and np.isfinite(each).all():
            variance[fold.unseen] = each.var(axis=0)
    rows = np.any([fold.unseen for fold in candidate.folds], axis=0)
    y = dataset.y[rows]
    rmse, mae = statistics.rmse(y, predicted[rows]), statistics.mae(y, predicted[rows])
    if not all(np.isfinite(values).all() for _, values in outcomes):
        rmse = mae = np.full(len(dataset.targets), np.inf)
    spread = statistics.spread(y)
    relative = np.nan_to_num(rmse / np.where(spread > 0, spread, 1), nan=1.0, posinf=np.inf)
    seconds = sum(fitted.seconds for fitted, _ in outcomes)
    return Trial(
        candidate.model, candidate.role, predicted, variance, rmse, mae, relative, seconds, outcomes[0][0].learned
    )
