"""Scoring on the test rows, once, beside the baselines, and whether each target is predicted better than by chance."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use

from setpoint.common import statistics, thresholds
from setpoint.common.jobs import Map
from setpoint.common.timeline import Timeline
from setpoint.common.wording import number
from setpoint.data.splitting import Plan
from setpoint.predictor.intervals import Forecast
from setpoint.predictor.predictor import Estimate, Predictor
from setpoint.training.data import TrainingData
from setpoint.training.search.comparison import baselines as simple_models
from setpoint.training.search.trials import Candidate, cross_validate

Scores = dict[str, dict[str, float]]  # target -> name -> value


@dataclass(frozen=True)
class Assessment:
    estimate: Estimate  # for all rows; NaN outside the test rows
    free_run: Forecast  # the same predictions, without the bias update
    metrics: Scores
    baselines: Scores  # RMSE
    no_skill: dict[str, str]  # for a target that is predicted no better than by chance, why


def assess(training_data: TrainingData, plan: Plan, predictors: list[Predictor], run: Map) -> Assessment:
    """Each predictor is scored on the test part that it never saw."""
    dataset, y = training_data.dataset, training_data.dataset.y
    expected, low, high, free, spread, one_step = np.full((6, *y.shape), np.nan)
    distance = np.full(len(y), np.nan)
    for part, predictor in zip(plan.tests, predictors, strict=True):
        rows = part.unseen
        window: slice | np.ndarray = rows
        timeline = Timeline.unbroken(rows.sum())
        if predictor.needs_history:
            window = dataset.leading_up_to(rows)
            timeline = dataset.timeline[window]
        own = rows[window]
        forecast = predictor.forecast(dataset.raw[window], timeline)
        estimate = predictor.with_intervals(forecast)
        free[rows], spread[rows], distance[rows] = estimate.expected[own], forecast.spread[own], forecast.distance[own]
        estimate = predictor.corrected(estimate, dataset.raw[window], y[window], timeline)
        expected[rows], low[rows], high[rows] = estimate.expected[own], estimate.low[own], estimate.high[own]
        if predictor.blend.dynamic:
            one_step[rows] = predictor.blend.one_step(dataset.x[window], y[window], timeline)[own]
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
    splitter, no_skill = training_data.splitter, {}
    for place, target in enumerate(dataset.targets):
        # The optimiser has no measurements to correct it, so it is the free run that must show skill.
        of_mean = baselines["mean"][place]
        if why := _why_no_skill(y[:, place], free[:, place], of_mean, splitter.position, splitter.sequential):
            corrected = place in training_data.delays  # then these figures differ from the headline's
            no_skill[target] = f"with no measurements to correct it, as at a new setting, {why}" if corrected else why

    def by_target(scores: dict[str, np.ndarray]) -> Scores:
        return {
            target: {name: float(values[place]) for name, values in scores.items()}
            for place, target in enumerate(dataset.targets)
        }

    estimate, forecast = Estimate(expected, low, high), Forecast(free, spread, distance)
    return Assessment(estimate, forecast, by_target(metrics), by_target(baselines), no_skill)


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


def _why_no_skill(
    measured: np.ndarray, predicted: np.ndarray, of_mean: float, groups: np.ndarray, sequential: bool
) -> str:
    """Empty if there is skill. `of_mean` is the RMSE of the training rows' mean, and `groups` labels each row."""
    known = np.isfinite(measured + predicted)
    measured, predicted = measured[known], predicted[known]
    error = statistics.rmse(measured, predicted)
    if not error < thresholds.SKILL_MAX_RMSE_RATIO * of_mean:
        return f"its test RMSE of {number(error)} does not beat {number(of_mean)}, that of always predicting the mean"
    # Rows of one group are dependent: the sample size is the geometric mean of the counts of groups and of rows.
    if not _correlated(measured, predicted, np.sqrt(len(np.unique(groups[known])) * len(measured))):
        return f"on {len(measured):,} test rows, its predictions follow the measurements no more than luck might"
    if sequential and not (r2 := statistics.r2(measured, predicted)) > thresholds.SKILL_ORDERED_R2:
        # Spurious regression: unrelated random walks beat the mean half the time, but their differences do not agree.
        changes = np.diff(measured), np.diff(predicted)
        of_changes = statistics.r2(*changes)
        if not (of_changes > thresholds.SKILL_DIFFERENCED_R2 and _correlated(*changes, len(measured) - 1)):
            return (
                f"its test R² is {r2:.2f}, and {of_changes:.2f} on changes from row to row, "
                "which unrelated series that drift can reach too"
            )
    return ""


def _correlated(a: np.ndarray, b: np.ndarray, rows: float) -> bool:
    """One-sided t-test of Pearson's r."""
    if rows < 3 or not (a.std() > 0 and b.std() > 0):
        return False
    r = min(np.corrcoef(a, b)[0, 1], 1 - 1e-12)
    return bool(scipy.stats.t.sf(r * np.sqrt((rows - 2) / (1 - r * r + 1e-300)), rows - 2) < thresholds.SKILL_P_VALUE)
