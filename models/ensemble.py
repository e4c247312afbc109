"""From the chosen settings to a whole predictor."""

from dataclasses import replace

import numpy as np

from setpoint.errors import InputError
from setpoint.jobs import Map
from setpoint.models.calibration import calibrate
from setpoint.models.feedback import fit_feedback
from setpoint.models.fitting import Fit, Fitted, fit
from setpoint.models.limits import evident_limits
from setpoint.models.material import Material
from setpoint.models.scoring import rmse
from setpoint.models.search.selection import Selection
from setpoint.predictor.declaring import with_gains
from setpoint.predictor.domain import Domain, Sample
from setpoint.predictor.intervals import Forecast
from setpoint.predictor.member import Blend
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.remoteness import Remoteness


def train(
    material: Material, selection: Selection, rows: np.ndarray, run: Map, tested: Forecast | None = None
) -> tuple[Predictor, list[Fitted]]:
    """`tested` covers rows that the search left out. With it, the intervals learn from the newest errors too."""
    dataset = material.dataset
    blend, fitted = _blend(material, selection, rows, run)
    validated = selection.validated if tested is None else selection.validated.filled_from(tested)
    error = rmse(dataset.y, validated.mean)
    if len(selection.chosen) > 1:
        blend = replace(blend, dissent=error + 1e-3 * np.nanstd(dataset.y[rows], axis=0) + 1e-100)
    intervals = calibrate(dataset.y, validated)
    distance = np.nan_to_num(validated.distance, nan=intervals.usual_distance)
    half_width = intervals(Forecast(validated.mean, validated.spread, distance))
    feedback = [
        fit_feedback(material, rows, target, delay, validated.mean[:, target], half_width[:, target])
        for target, delay in material.delays.items()
    ]
    known = rows & dataset.measured
    chosen = Sample.choose(dataset.raw, rows[:, None] & np.isfinite(dataset.y))
    was_tested = np.zeros(len(chosen), bool) if tested is None else np.isfinite(tested.distance[chosen])
    sample = Sample(dataset.raw[chosen], dataset.y[chosen], dataset.y[chosen] - validated.mean[chosen], was_tested)
    predictor = Predictor(
        columns=dataset.columns,
        targets=dataset.targets,
        blend=blend,
        remoteness=Remoteness.fit(dataset.x, dataset.columns.categorical, known),
        intervals=intervals,
        limits=evident_limits(dataset.y[known], dataset.limits),
        domain=Domain.of(sample.raw, dataset.columns.text_sources, selection.distance),
        sample=sample,
        rmse=error,
        clock=dataset.clock,
        feedback=tuple(filter(None, feedback)),
        reactions=material.reactions,
    )
    return with_gains(predictor, material.signs), fitted


def _blend(material: Material, selection: Selection, rows: np.ndarray, run: Map) -> tuple[Blend, list[Fitted]]:
    jobs, shares = [], []
    for trial, share in sorted(selection.chosen, key=lambda chosen: not chosen[0].model.recurrent):  # longest first
        members = trial.model.members
        jobs += [Fit(trial.model, rows, number, leave_block_out=members > 1) for number in range(members)]
        shares += [share / members] * members
    fitted = run(fit, material, jobs, "Training")
    weights = np.array(shares)[[outcome.member is not None for outcome in fitted]]
    if not weights.sum(axis=0).all():
        raise InputError("model: training diverged for every member. Lower model.learning_rate.")
    return Blend(tuple(outcome.member for outcome in fitted if outcome.member), weights / weights.sum(axis=0)), fitted
