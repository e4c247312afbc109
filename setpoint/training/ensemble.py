"""From the chosen settings to a whole predictor."""

from dataclasses import replace

import numpy as np

from setpoint.common.errors import InputError
from setpoint.common.jobs import Map
from setpoint.common.statistics import rmse
from setpoint.predictor.blend import Blend
from setpoint.predictor.distance import NeighbourDistance
from setpoint.predictor.domain import ApplicabilityDomain, Sample
from setpoint.predictor.intervals import Forecast
from setpoint.predictor.predictor import Predictor
from setpoint.training.bias_update import fit_bias_update
from setpoint.training.calibration import calibrate
from setpoint.training.data import TrainingData
from setpoint.training.declared_gains import with_gains
from setpoint.training.fitting import Fit, Fitted, fit
from setpoint.training.limits import evident_limits
from setpoint.training.recording import record_of
from setpoint.training.screening import fit_screening
from setpoint.training.search.selection import Selection


def train(
    training_data: TrainingData, selection: Selection, rows: np.ndarray, run: Map, tested: Forecast | None = None
) -> tuple[Predictor, list[Fitted]]:
    """`tested` covers rows that the search left out. Its errors come first: no choice was fitted to them."""
    dataset = training_data.dataset
    blend, fitted = _blend(training_data, selection, rows, run)
    validated = selection.validated if tested is None else tested.filled_from(selection.validated)
    error = rmse(dataset.y, validated.mean)
    if len(selection.chosen) > 1:
        blend = replace(blend, outlier_scale=2 * error + 1e-3 * np.nanstd(dataset.y[rows], axis=0) + 1e-100)
    intervals = calibrate(dataset.y, validated, training_data.splitter.sequential)
    distance = np.nan_to_num(validated.distance, nan=intervals.usual_distance)
    half_width = intervals(Forecast(validated.mean, validated.spread, distance))
    updates = [
        fit_bias_update(training_data, rows, target, delay, validated.mean[:, target], half_width[:, target])
        for target, delay in training_data.delays.items()
    ]
    known = rows & dataset.measured
    chosen = Sample.choose(dataset.raw, rows[:, None] & np.isfinite(dataset.y))
    was_tested = np.zeros(len(chosen), bool) if tested is None else np.isfinite(tested.distance[chosen])
    sample = Sample(dataset.raw[chosen], dataset.y[chosen], dataset.y[chosen] - validated.mean[chosen], was_tested)
    predictor = Predictor(
        columns=dataset.columns,
        targets=dataset.targets,
        blend=blend,
        neighbour_distance=NeighbourDistance.fit(dataset.x, dataset.columns.categorical, known),
        intervals=intervals,
        limits=evident_limits(dataset.y[known], dataset.limits),
        domain=ApplicabilityDomain.of(sample.raw, dataset.columns.text_sources, selection.distance),
        sample=sample,
        rmse=error,
        clock=dataset.clock,
        bias_updates=tuple(filter(None, updates)),
        record=record_of(dataset, training_data.splitter.sequential, rows),
    )
    predictor = replace(predictor, screening=fit_screening(predictor, dataset, rows))
    return with_gains(predictor, training_data.signs), fitted


def _blend(training_data: TrainingData, selection: Selection, rows: np.ndarray, run: Map) -> tuple[Blend, list[Fitted]]:
    jobs, shares = [], []
    for trial, share in sorted(selection.chosen, key=lambda chosen: not chosen[0].model.recurrent):  # longest first
        members = trial.model.members
        jobs += [Fit(trial.model, rows, number, leave_block_out=members > 1) for number in range(members)]
        shares += [share / members] * members
    fitted = run(fit, training_data, jobs, "Training")
    weights = np.array(shares)[[outcome.member is not None for outcome in fitted]]
    if not weights.sum(axis=0).all():
        raise InputError("model: training diverged for every member. Lower model.learning_rate.")
    return Blend(tuple(outcome.member for outcome in fitted if outcome.member), weights / weights.sum(axis=0)), fitted
