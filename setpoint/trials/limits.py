"""How a limit fared at the settings that were tried, on the readings as they were."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from setpoint.common.signals import stretches
from setpoint.common.statistics import effective_sample_size
from setpoint.trials.followed import NEAR
from setpoint.trials.outcome import TrialOutcome, middle
from setpoint.trials.stopping import IN_A_ROW

_LEAST_WITHIN, _SURE = 0.9, 0.05  # advice aims at 95% of readings, and is wrong at twice the breaches


@dataclass(frozen=True)
class LimitRecord:
    readings: int
    within: float | None  # their share
    held: bool | None  # None if they cannot tell
    stop_reached: bool

    @classmethod
    def of(cls, outcome: TrialOutcome, text: str) -> "LimitRecord":
        spec, on_average = outcome.spec, outcome.plan.on_average
        used = [*spec.targets_used([text]), *(spec.columns.sources[column] for column in spec.inputs_used([text]))]
        measured = pd.DataFrame({name: outcome.values[name] for name in used}).notna().all(axis=1).to_numpy()
        broken, (counted, felt) = spec.excess(text, outcome.values) > 0, _at_new_settings(outcome)
        stop_reached = not on_average and len(stretches((broken & felt)[measured], IN_A_ROW)) > 0
        if not (rows := measured & counted).any():
            return cls(0, None, None, stop_reached)
        held = _holds_on_average(outcome, text, rows) if on_average else _holds(broken[rows])
        return cls(int(rows.sum()), float(1 - broken[rows].mean()), held, stop_reached)


def _at_new_settings(outcome: TrialOutcome) -> np.ndarray:
    """Masks of the rows that count, and of all that may feel those settings.

    The later half of a block that was cut short counts too: its readings may be the reason.
    """
    plan, times = outcome.plan, outcome.calendar.times
    masks = np.zeros((2, len(times)), bool)
    for spell in outcome.followed.spells:
        if plan.kind != "confirm" or spell.doses.max() > NEAR:
            settled = spell.start + min(plan.settling, (spell.end - spell.start) / 2)
            end = min(spell.end, spell.start + len(plan.blocks) * plan.length)
            masks |= (np.c_[[settled, spell.start]] <= times) & (times < np.c_[[end, end + plan.settling]])
    return masks


def _holds_on_average(outcome: TrialOutcome, text: str, rows: np.ndarray) -> bool:
    spec, dataset = outcome.spec, outcome.dataset
    raw = [middle(own, is_text) for own, is_text in zip(dataset.raw[rows].T, spec.columns.text_sources, strict=True)]
    y = [middle(own) for own in dataset.y[rows].T]
    return bool(spec.excess(text, spec.values(np.array([raw]), np.array([y])))[0] == 0)


def _holds(broken: np.ndarray) -> bool | None:
    """Breaches come in runs, so the binomial test counts fewer readings than there are."""
    if broken.mean() <= 1 - _LEAST_WITHIN:
        return True
    centred = broken - broken.mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred) if centred.any() else 0.0
    independent = max(effective_sample_size(len(broken), max(autocorrelation, 0)), 1)
    breaches = broken.mean() * independent
    return False if stats.beta.cdf(1 - _LEAST_WITHIN, breaches, independent - breaches + 1) < _SURE else None
