"""What the decisions do to one target, and which of that the data cannot tell: the job that the effects stage maps."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from setpoint.common import thresholds
from setpoint.effects.breaks import despiked, find_jumps, imputed, reading_range
from setpoint.effects.evidence import Evidence
from setpoint.effects.feedback import Loops, without_controllers
from setpoint.effects.identification import Identified, identify
from setpoint.effects.large_moves import without_misleading_moves
from setpoint.effects.meter_noise import steps_beneath, with_true_steps
from setpoint.effects.response import HeldOutMoves, Move, Response
from setpoint.effects.ringing import Ringing, settled_fit
from setpoint.effects.time_scale import on_the_better_scale

_MOST_INPUTS, _READINGS_AN_INPUT = 24, 8
Doubt = Literal["", "closed loop", "contradicted", "unclear"]


@dataclass(frozen=True)
class EffectsJob:
    u: np.ndarray  # (inputs, rows), from -1 to 1
    y: np.ndarray  # (rows, targets)
    batches: np.ndarray
    is_log: bool
    moves: dict[int, np.ndarray]  # for each decision's raw column, a move (inputs, 2) across its usual range
    reads: np.ndarray  # (inputs, raw columns)
    decisions: np.ndarray  # a mask of the inputs
    required: np.ndarray  # a mask of the inputs that the study names
    signs: dict[tuple[int, int], int]  # declared, by raw column and target


@dataclass(frozen=True)
class DecisionEffect:
    has_path: bool  # the target's response to it shows
    dead_time: int | None  # rows; None without a path, or a log
    settling_time: int | None
    lag: float  # the time constant of its main path
    is_metered: bool  # its scatter is a meter's noise, on top of steps
    doubt: Doubt


@dataclass(frozen=True)
class TargetEffects:
    inputs: np.ndarray  # those that the response takes
    response: Response
    centre: float
    spread: float
    reading_range: np.ndarray
    fitted: np.ndarray  # for each row of the record, in the target's units, less the centre
    residual: np.ndarray  # NaN where there is no value
    jumps: np.ndarray  # rows
    recent_terms: np.ndarray  # (terms, rows): the record's last, on which the present level rests
    decisions: dict[int, DecisionEffect]
    held_out: HeldOutMoves
    has_skill: bool
    ringing: Ringing

    def run_through(self, u: np.ndarray, y: np.ndarray, reads: np.ndarray) -> "TargetEffects":
        """The same response, with the residual and the jumps of another record. `u` and `reads` are as in the job."""
        u, terms, coefficients = u[self.inputs], self.response.terms, self.spread * self.response.coefficients
        y = self.ringing.blanked(y, u)
        for column in (column for column, effect in self.decisions.items() if effect.is_metered):
            place = reads[self.inputs, column].argmax()
            u[place] = steps_beneath(u[place])
        columns = terms.through(u)
        fitted = coefficients @ columns
        residual = imputed(y, self.centre + fitted, self.reading_range) - self.centre - fitted
        rows = np.flatnonzero(np.isfinite(residual))
        jumps = rows[find_jumps(despiked(residual[rows]), coefficients @ terms.steady(u[:, rows]))]
        recent = columns[:, rows[-thresholds.LEVEL_MAX_READINGS :]]
        return replace(self, fitted=fitted, residual=residual, jumps=jumps, recent_terms=recent)


def estimate_effects(job: EffectsJob, target: int) -> TargetEffects:
    y = job.y[:, target]
    centre, spread, bounds = float(np.nanmean(y)), float(np.nanstd(y)) + 1e-300, reading_range(y)
    if np.sum((y > bounds[0]) & (y < bounds[1])) < thresholds.EFFECTS_MIN_READINGS:
        bounds = np.array([-np.inf, np.inf])
    inputs = _chosen_inputs(job, y)
    moves = [
        Move(column, ends[inputs], job.reads[inputs, column], job.signs.get((column, target), 0))
        for column, ends in job.moves.items()
    ]
    decisions, earliest = job.decisions[inputs], np.zeros(len(inputs), int) if job.is_log else None
    evidence = Evidence(
        job.u[inputs], (y - centre) / spread, decisions, earliest, job.batches, (bounds - centre) / spread
    )
    fit, loops = _checked_fit(evidence.dithered(), [move for move in moves if move.inputs.any()])

    response, effects = Response.of(fit, moves), {}
    ringing = Ringing(fit.evidence.ringing, decisions)
    for move in moves:
        least = thresholds.SHORT_LOG_ERROR / len(evidence.values) * job.is_log
        least = max(least, thresholds.FEEDBACK_LEAST_ERROR * (move.column in loops.within_row))
        response = response.with_error(move, least * abs(response.effect(move)[0]))
        links = [link for link in fit.links if link.evidence and move.inputs[link.signal % len(inputs)]]
        # A trial's few holds seldom pass the search for paths, which has to allow for all those that it tries.
        size, error = response.effect(move)
        has_path = bool(links or (ringing.rows and abs(size) > thresholds.ONE_SIDED_95 * error))
        doubt = "closed loop" if move.column in loops.unknown else _doubt(response, move, has_path)
        if move.sign and not doubt:
            response = response.with_sign(move)
        dead_time, settling_time = response.dead_and_settling_time(move) if has_path and job.is_log else (None, None)
        settling_time = ringing.rows or settling_time
        lag = max(links, key=lambda link: link.evidence).path.time_constant if links else 0.0
        is_metered = not np.array_equal(fit.evidence.u[move.place], evidence.u[move.place])
        effects[move.column] = DecisionEffect(has_path, dead_time, settling_time, lag, is_metered, doubt)
    columns = fit.terms.through(fit.evidence.u)
    fitted = response.coefficients @ columns
    residual = ringing.blanked(spread * (evidence.with_bounds_imputed(fitted).y - fitted), evidence.u)
    recent = columns[:, np.flatnonzero(np.isfinite(residual))[-thresholds.LEVEL_MAX_READINGS :]]
    has_skill = any(link.evidence for link in fit.links) or any(each.has_path for each in effects.values())
    return TargetEffects(
        inputs,
        response,
        centre,
        spread,
        bounds,
        spread * fitted,
        residual,
        fit.readings.jumps,
        recent,
        effects,
        HeldOutMoves.of(fit, decisions),
        has_skill,
        ringing,
    )


def _checked_fit(evidence: Evidence, moves: list[Move]) -> tuple[Identified, Loops]:
    fit = identify(evidence)
    if evidence.earliest is None or not moves:
        return fit, Loops()
    fit = with_true_steps(evidence, fit, moves)
    evidence = replace(evidence, u=fit.evidence.u)
    fit, loops = without_controllers(evidence, fit, moves)
    if not loops.answering:  # these checks give up some of the past, without which an answer would pass for an effect
        fit = on_the_better_scale(evidence, fit, moves)
        if (checked := without_misleading_moves(evidence, fit, moves)) is not fit:
            return checked, loops  # settings that change with the grade are held like a trial's, but are none
        fit = settled_fit(evidence, fit, moves) or fit
    return fit, loops


def _chosen_inputs(job: EffectsJob, y: np.ndarray) -> np.ndarray:
    """Of many, the study's own, and those whose changes go most closely with the target's or with theirs."""
    rows = np.flatnonzero(np.isfinite(y))
    room = max(min(_MOST_INPUTS, len(rows) // _READINGS_AN_INPUT), job.required.sum() + 2)
    if len(job.u) <= room:
        return np.arange(len(job.u))
    z, closeness = np.vstack([job.u[:, rows], y[rows]]), np.zeros(len(job.u))
    for lag in (1, min(16, len(rows) // 4)):
        changes = z[:, lag:] - z[:, :-lag]
        changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-300
        closeness += np.abs(changes[:-1] @ changes[np.append(job.required, True)].T).max(axis=1)
    return np.sort(np.argsort(-closeness - 2 * job.required, kind="stable")[:room])


def _doubt(response: Response, move: Move, has_path: bool) -> Doubt:
    effect, error = response.effect(move)
    if has_path:  # what doubt is left goes into the margins
        return "contradicted" if move.sign * effect < -thresholds.ONE_SIDED_95 * error else ""
    is_wide = thresholds.ONE_SIDED_95 * error > max(abs(effect), thresholds.EFFECT_MAX_DOUBT)
    return "unclear" if is_wide or (move.sign and not response.is_clear(move, move.sign)) else ""
