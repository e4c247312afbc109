"""Scoring on the test rows, once, beside the baselines, and whether each target is predicted better than by chance."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from setpoint.common import statistics
from setpoint.common.jobs import Map
from setpoint.common.timeline import Timeline
from setpoint.common.wording import number
from setpoint.data.splitting import Plan
from setpoint.predictor.intervals import Forecast
from setpoint.predictor.predictor import Estimate, Predictor
from setpoint.training.data import TrainingData
from setpoint.training.search.comparison import baselines as simple_models
from setpoint.training.search.trials import Candidate, cross_validate

CHANCE = 0.01  # how often pure noise may pass
SURE_R2, LEAST_R2_OF_CHANGES = 0.5, 0.1
Scores = dict[str, dict[str, float]]  # target -> name -> value


def why_no_skill(
    measured: np.ndarray, predicted: np.ndarray, of_mean: float, units: np.ndarray, sequential: bool
) -> str:
    """Why not, or "". `of_mean` is the RMSE of the training rows' mean; rows of one unit do not count apart."""
    known = np.isfinite(measured + predicted)
    measured, predicted = measured[known], predicted[known]
    error = statistics.rmse(measured, predicted)
    if not error < 0.99 * of_mean:
        return f"its test RMSE of {number(error)} does not beat {number(of_mean)}, that of always predicting the mean"
    # The rows of a group are worth more than one row, and fewer than their number.
    if not _related(measured, predicted, np.sqrt(len(np.unique(units[known])) * len(measured))):
        return f"on {len(measured):,} test rows, its predictions follow the measurements no more than luck might"
    if sequential and not (r2 := statistics.r2(measured, predicted)) > SURE_R2:
        # Unrelated series that wander beat the mean half the time. Their changes from row to row do not agree.
        changes = np.diff(measured), np.diff(predicted)
        if not (
            (of_changes := statistics.r2(*changes)) > LEAST_R2_OF_CHANGES and _related(*changes, len(measured) - 1)
        ):
            return (
                f"its test R² is {r2:.2f}, and {of_changes:.2f} on changes from row to row, "
                "which unrelated series that drift can reach too"
            )
    return ""


def qualified(why: str, corrected: bool) -> str:
    """A target that measurements correct is judged without them, so its figures differ from the headline's."""
    return f"with no measurements to correct it, as at a new setting, {why}" if corrected else why


def _related(a: np.ndarray, b: np.ndarray, rows: float) -> bool:
    if rows < 3 or not (a.std() > 0 and b.std() > 0):
        return False
    r = min(np.corrcoef(a, b)[0, 1], 1 - 1e-12)
    return bool(stats.t.sf(r * np.sqrt((rows - 2) / (1 - r * r + 1e-300)), rows - 2) < CHANCE)


@dataclass(frozen=True)
class Assessment:
    estimate: Estimate  # for all rows; NaN outside the test rows
    free: Forecast  # the same predictions, without any correction by measurements
    metrics: Scores
    baselines: Scores  # RMSE
    no_skill: dict[str, str]  # for a target that is predicted no better than by chance, why


def assess(training_data: TrainingData, plan: Plan, predictors: list[Predictor], run: Map) -> Assessment:
    """Each predictor is scored on the test part that it never saw."""
    dataset, y = training_data.dataset, training_data.dataset.y
    expected, low, high, free, spread, one_step = np.full((6, *y.shape), np.nan)
    distance = np.full(len(y), np.nan)
    for part, predictor in zip(plan.tests, predictors, strict=True):
        rows, blend = part.unseen, predictor.blend
        stretch: slice | np.ndarray = rows
        timeline = Timeline.unbroken(rows.sum())
        if blend.dynamic or predictor.bias_updates:
            stretch = dataset.leading_up_to(rows)
            timeline = dataset.timeline[stretch]
        own = rows[stretch]
        forecast = predictor.forecast(dataset.raw[stretch], timeline)
        estimate = predictor.with_intervals(forecast)
        free[rows], spread[rows], distance[rows] = estimate.expected[own], forecast.spread[own], forecast.distance[own]
        estimate = predictor.corrected(estimate, dataset.raw[stretch], y[stretch], timeline)
        expected[rows], low[rows], high[rows] = estimate.expected[own], estimate.low[own], estimate.high[own]
        if all(hasattr(member.core, "one_step") for member in blend.members):
            each = [member.one_step(dataset.x[stretch], y[stretch], timeline) for member in blend.members]
            one_step[rows] = blend.average(np.array(each))[own]
    metrics = {
        "rmse": statistics.rmse(y, expected),
        "mae": statistics.mae(y, expected),
        "r2": statistics.r2(y, expected),
        "coverage": statistics.coverage(y, low, high),
    }
    if training_data.delays:
        metrics["free_run_rmse"] = statistics.rmse(y, free)
    if np.isfinite(one_step).any():  # shown apart: it leans on measurements that a soft sensor does not have
        metrics["one_step_rmse"] = statistics.rmse(y, one_step)
    baselines = _baselines(training_data, plan, run)
    splitter = training_data.splitter
    # The optimiser has no measurements to lean on, so it is the free run that must show skill.
    no_skill = {
        target: why_no_skill(
            y[:, place], free[:, place], baselines["mean"][place], splitter.position, splitter.sequential
        )
        for place, target in enumerate(dataset.targets)
    }

    def by_target(scores: dict[str, np.ndarray]) -> Scores:
        return {
            target: {name: float(values[place]) for name, values in scores.items()}
            for place, target in enumerate(dataset.targets)
        }

    no_skill = {
        name: qualified(why, place in training_data.delays) for place, (name, why) in enumerate(no_skill.items()) if why
    }
    return Assessment(
        Estimate(expected, low, high),
        Forecast(free, spread, distance),
        by_target(metrics),
        by_target(baselines),
        no_skill,
    )


def _baselines(training_data: TrainingData, plan: Plan, run: Map) -> dict[str, np.ndarray]:
    dataset = training_data.dataset
    candidates = [Candidate(model, "baseline", plan.tests) for model in simple_models(training_data)]
    simple = cross_validate(training_data, candidates, run, "Testing")
    baselines = {trial.model.estimator: trial.rmse for trial in simple}
    if training_data.delays:
        last = np.full(dataset.y.shape, np.nan)
        for target, delay in training_data.delays.items():
            arrivals = delay.arrivals(dataset.y[:, target], dataset.timeline)
            last[:, target] = arrivals.latest(dataset.y[arrivals.sampled, target], nothing=np.nan)
        baselines["last value"] = statistics.rmse(dataset.y[plan.tested], last[plan.tested])
    return baselines
