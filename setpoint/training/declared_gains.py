"""`model.gains`: each sign is checked against the data, and unless contradicted a monotone lattice imposes it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from setpoint.common import thresholds
from setpoint.common.arrays import evenly
from setpoint.common.columns import Columns
from setpoint.common.errors import Finding, InputError
from setpoint.common.names import find, matches
from setpoint.common.statistics import effective_sample_size
from setpoint.common.wording import number
from setpoint.predictor.gains import KNOTS, DeclaredGain, MonotoneLattice, non_decreasing
from setpoint.predictor.predictor import Predictor

Signs = dict[tuple[int, int], int]  # (raw column, target) -> 1 or -1
_PROBES, _STEPS = 300, 8


def declared_signs(gains: Mapping[str, Mapping[str, str]] | None, columns: Columns, targets: tuple[str, ...]) -> Signs:
    signs = {}
    for given, effects in (gains or {}).items():
        if matches(given, columns.derived):
            raise InputError(f"model.gains: '{given}' is derived. Declare the gains of the columns that it comes from.")
        if (name := find(given, columns.sources, "model.gains", "input")) in columns.levels:
            raise InputError(f"model.gains: '{name}' is a category, so its effect has no sign.")
        for target, word in effects.items():
            place = targets.index(find(target, targets, f"model.gains.{given}", "target"))
            signs[columns.sources.index(name), place] = 1 if word == "positive" else -1
    return _within_limit(signs, targets)


def with_gains(predictor: Predictor, signs: Signs) -> Predictor:
    """Adds these signs to those that it has. Targets with the same declared inputs share a monotone lattice."""
    gains = {(gain.column, gain.target): gain for gain in predictor.gains}
    if not (new := {pair: sign for pair, sign in signs.items() if pair not in gains or gains[pair].sign != sign}):
        return predictor
    gains |= {pair: _check_sign(predictor, *pair, sign) for pair, sign in new.items()}
    _within_limit({pair: gain.sign for pair, gain in gains.items()}, predictor.targets)
    raw, sharing = predictor.sample.raw, dict[tuple[int, ...], list[int]]()
    imposed = sorted(
        p for p, gain in gains.items() if gain.verdict != "contradicted" and np.isfinite(raw[:, p[0]]).any()
    )
    for target in sorted({target for _, target in imposed}):
        sharing.setdefault(tuple(column for column, own in imposed if own == target), []).append(target)
    lattices = [
        MonotoneLattice.of(
            raw, columns, targets, np.array([[gains[c, target].sign for target in targets] for c in columns])
        )
        for columns, targets in sharing.items()
    ]
    return replace(predictor, gains=tuple(gains.values()), lattices=tuple(lattices))


def describe_gain(predictor: Predictor, gain: DeclaredGain) -> str:
    name, target = predictor.columns.sources[gain.column], predictor.targets[gain.target]
    return f"The gain of '{name}' on '{target}' is declared {gain.declared}, but {gain.seen}."


def gain_findings(predictor: Predictor) -> list[Finding]:
    outcomes = {
        "contradicted": "The model follows the data, so do not use it to judge a change of this input.",
        "silent": "The model keeps to the declared sign; the size of the effect is unknown.",
    }
    return [
        Finding(f"gain_{gain.verdict}", f"{describe_gain(predictor, gain)} {outcomes[gain.verdict]}")
        for gain in predictor.gains
        if gain.verdict in outcomes
    ]


def _within_limit(signs: Signs, targets: tuple[str, ...]) -> Signs:
    for place, target in enumerate(targets):
        if sum(own == place for _, own in signs) > max(KNOTS):
            raise InputError(f"model.gains: at most {max(KNOTS)} inputs can have a gain on '{target}'.")
    return signs


def _check_sign(predictor: Predictor, column: int, target: int, sign: int) -> DeclaredGain:
    """Against the unconstrained blend's accumulated local effect along the input."""
    sample, rmse = predictor.sample, predictor.rmse[target]
    raw = sample.raw[np.isfinite(sample.raw[:, column])]
    knots = np.unique(np.quantile(raw[:, column], np.linspace(0.02, 0.98, _STEPS + 1))) if len(raw) else np.zeros(1)
    if len(knots) < 2:
        return DeclaredGain(column, target, sign, "silent", "it hardly moved in the data")
    raw = raw[evenly(len(raw), _PROBES)]
    points = np.repeat(raw, len(knots), axis=0)
    points[:, column] = np.tile(knots, len(raw))
    curves = sign * predictor.as_fitted(points)[:, target].reshape(len(raw), -1)
    own = np.interp(raw[:, column], knots, np.arange(len(knots)))
    # Each step is averaged over the rows near it: for a distant row, it may lie where there are no data.
    steps = np.diff(curves)
    near = (np.abs(own[:, None] - np.arange(len(knots) - 1) - 0.5) <= 1.5) & np.isfinite(steps)
    effect = np.cumsum([0, *(np.where(near, steps, 0).sum(axis=0) / np.maximum(near.sum(axis=0), 1))])
    reversal = np.maximum.accumulate(effect) - effect
    corrections = np.nan_to_num(non_decreasing(curves, 1, len(knots) // 2) - curves)[
        np.arange(len(raw)), own.round().astype(int)
    ]
    std, correction = np.nanstd(sample.y[:, target]), np.sqrt(np.mean(corrections**2))
    of_rmse = thresholds.GAIN_NOISE_STANDARD_ERRORS / np.sqrt(_effective_rows(sample.errors[:, target]))
    noise = rmse * max(thresholds.GAIN_NOISE_FLOOR, of_rmse) + thresholds.GAIN_NOISE_OF_STD * std
    slack = thresholds.GAIN_DYNAMIC_SLACK * std * predictor.blend.dynamic
    if reversal.max() > noise + slack + thresholds.GAIN_MAX_REVERSAL * max(effect[-1], 0):
        end = int(reversal.argmax())
        way = f"{'falls' if sign > 0 else 'rises'} by about {number(reversal[end])}"
        span = f"from {number(knots[effect[:end].argmax()])} to {number(knots[end])}"
        seen = f"in the data the target {way} as the input goes {span}"
        return DeclaredGain(column, target, sign, "contradicted", seen)
    if correction > max(rmse, noise) + slack + thresholds.GAIN_MAX_CORRECTION * std:
        seen = (
            f"in part of the data it has the other sign: keeping to it would move predictions by {number(correction)}"
        )
        return DeclaredGain(column, target, sign, "contradicted", seen)
    if effect[-1] > noise:
        return DeclaredGain(column, target, sign, "agrees", "", float(effect[-1]))
    return DeclaredGain(column, target, sign, "silent", "the data show no clear effect")


def _effective_rows(errors: np.ndarray) -> float:
    errors = errors[np.isfinite(errors)]
    autocorrelation = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300), 0, 0.99)
    return max(effective_sample_size(len(errors), autocorrelation), 1)
