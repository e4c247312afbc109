"""Choosing what to deliver, from validation rows alone: by random search, a factorial design, or a blend."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from setpoint.common.errors import InputError
from setpoint.common.jobs import Map
from setpoint.data.splitting import Part
from setpoint.predictor.intervals import Forecast
from setpoint.study.model import Model
from setpoint.study.schema import Study
from setpoint.study.search import Search, Span
from setpoint.training.calibration import distances_out_of_fold
from setpoint.training.data import TrainingData
from setpoint.training.search import anova, factorial
from setpoint.training.search.auto import choose_blend
from setpoint.training.search.trials import Candidate, Trial, cross_validate


def draw(model: Model, search: Search, seed: int) -> list[Model]:
    """The model as the user wrote it, then distinct draws, up to the number of trials."""
    default = model.learner.random_space
    space = search.space or {name: values for name, values in default.items() if getattr(model, name) is None}
    rng = np.random.default_rng(seed)
    drawn = [model] if all(_allows(values, name, model) for name, values in search.space.items()) else []
    for _ in range(50 * search.trials):
        if len(drawn) == search.trials:
            break
        if (next_model := model.changed(**{name: _pick(values, rng) for name, values in space.items()})) not in drawn:
            drawn.append(next_model)
    return drawn


def _allows(values: list[Any] | Span, name: str, model: Model) -> bool:
    value = getattr(model, name)
    if isinstance(values, Span):
        return isinstance(value, int | float) and values.low <= value <= values.high
    return any(getattr(model.changed(**{name: option}), name) == value for option in values)


def _pick(values: list[Any] | Span, rng: np.random.Generator) -> Any:
    if not isinstance(values, Span):
        return values[rng.integers(len(values))]
    whole = isinstance(values.low, int) and isinstance(values.high, int)
    low, high = values.low, values.high + whole
    value = np.exp(rng.uniform(np.log(low), np.log(high))) if values.log else rng.uniform(low, high)
    return int(value) if whole else float(np.clip(float(f"{value:.3g}"), low, high))


@dataclass(frozen=True)
class Experiment:
    """A factorial search, with R² on validation rows as its response."""

    design: factorial.Design
    analysis: anova.Analysis
    response: np.ndarray
    confirmed: float


@dataclass(frozen=True)
class Selection:
    trials: list[Trial]
    weights: np.ndarray  # (trials, targets): each trial's share in the delivered model
    distance: np.ndarray  # of each validation row from its fold's training rows
    experiment: Experiment | None = None

    @property
    def chosen(self) -> list[tuple[Trial, np.ndarray]]:
        return [(trial, share) for trial, share in zip(self.trials, self.weights, strict=True) if share.any()]

    @property
    def validated(self) -> Forecast:
        """The delivered mixture's predictions, out of fold."""
        mean = np.sum([trial.predicted * share for trial, share in self.chosen], axis=0)
        variances = [(trial.variance + (trial.predicted - mean) ** 2) * share for trial, share in self.chosen]
        return Forecast(mean, np.sqrt(np.sum(variances, axis=0)), self.distance)


def select(training_data: TrainingData, study: Study, rows: np.ndarray, folds: int, run: Map) -> Selection:
    parts = training_data.splitter.folds(rows, folds)
    distance = distances_out_of_fold(training_data.dataset, parts)
    method = study.search.chosen_method
    if study.model.is_open and method == "none":
        return Selection(*choose_blend(training_data, study.model, rows, parts, run), distance)
    if method == "factorial":
        return _by_factorial_design(training_data, study, parts, distance, run)
    models = draw(study.model, study.search, study.seed) if method == "random" else [study.model]
    trials = cross_validate(training_data, [Candidate(model, "trial", parts) for model in models], run, "Searching")
    return Selection(trials, _only(_best(trials), trials), distance)


def _by_factorial_design(
    training_data: TrainingData, study: Study, parts: list[Part], distance: np.ndarray, run: Map
) -> Selection:
    design = factorial.design(study.model, study.search)
    runs = [Candidate(model, "trial", parts, repeat) for repeat, model in enumerate(design.models)]
    trials = cross_validate(training_data, runs, run, "Factorial design")
    best = _best(trials)
    response = np.array([_r2(trial) for trial in trials])
    analysis = anova.analyse(design, response)
    trials += cross_validate(
        training_data, [Candidate(analysis.best, "confirmation", parts, len(runs))], run, "Confirming"
    )
    # The effects average out the luck of single runs, so their choice stands unless the confirmation belies it.
    confirmed = trials[-1].error <= np.quantile([trial.error for trial in trials], 0.25, method="higher")
    chosen = len(runs) if confirmed and not trials[-1].diverged else best
    return Selection(trials, _only(chosen, trials), distance, Experiment(design, analysis, response, _r2(trials[-1])))


def _r2(trial: Trial) -> float:
    return np.nan if trial.diverged else float(1 - np.mean(np.minimum(trial.relative, 1e6) ** 2))


def _best(trials: list[Trial]) -> int:
    if all(trial.diverged for trial in trials):
        raise InputError("model: training diverged with every setting that was tried. Lower model.learning_rate.")
    return int(np.argmin([trial.error for trial in trials]))


def _only(place: int, trials: list[Trial]) -> np.ndarray:
    weights = np.zeros((len(trials), len(trials[0].rmse)))
    weights[place] = 1
    return weights
