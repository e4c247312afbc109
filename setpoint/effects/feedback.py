"""A relation within one row may be the process, or a controller that acts faster than the log is written."""

from dataclasses import dataclass, field, replace

import numpy as np

from setpoint.common import thresholds
from setpoint.effects.evidence import Evidence
from setpoint.effects.identification import Identified, identify
from setpoint.effects.precedence import Dependence, Precedence, standardised
from setpoint.effects.response import Move, Response

_MOST_ROWS, _LEAST_MEASURED = 10_000, 0.5
_EXACT = 0.2
_QUIET, _STANDARD_ERRORS = 0.75, 3.0  # the share of its changes that count as small


@dataclass
class Loops:
    """Decisions, by their raw columns."""

    answering: set[int] = field(default_factory=set)  # they moved in answer to the target
    within_row: set[int] = field(default_factory=set)  # of those, the ones that were given a dead time
    unknown: set[int] = field(default_factory=set)  # and of those, the ones whose effect stays unknown


def without_controllers(evidence: Evidence, fit: Identified, moves: list[Move]) -> tuple[Identified, Loops]:
    """A decision that may answer within the row is given a dead time of one row, unless its declared sign says not."""
    feedback, response = Feedback(evidence.u, evidence.y), Response.of(fit)
    loops, suspects, doubted = Loops({move.column for move in moves if feedback.answer(move.place)}), [], set()
    for move in moves:
        steps, within_row = response.step_response(move), feedback.within_row(move.place)
        if not within_row or move.sign == within_row.sign:
            continue
        if feedback.looks_like_a_controller(move.place, steps[-1] / (steps[0] or np.inf)):
            doubted.add(move.column)
        if move.column in doubted or _is_exact(evidence, fit):
            suspects.append(move)

    def delayed(some: list[Move]) -> Identified:
        earliest = np.any([move.inputs for move in some], axis=0).astype(int)
        return identify(replace(evidence, earliest=earliest)) if some else fit

    other = delayed(suspects)
    for move in suspects:
        acts_later = Response.of(other).is_clear(move, -feedback.within_row(move.place).sign)
        if move.column not in doubted:  # a dead time of just one row would fit any immediate effect, reversed
            acts_later &= other.terms.main[move.place].dead_time > 1
        elif not acts_later and (feedback.only_answers(move.place) or feedback.passes_noise_on(move.place)):
            loops.unknown.add(move.column)
        if acts_later or move.column in loops.unknown:
            loops.within_row.add(move.column)
    loops.answering |= loops.within_row
    controlled = [move for move in suspects if move.column in loops.within_row]
    return other if len(controlled) == len(suspects) else delayed(controlled), loops


def _is_exact(evidence: Evidence, fit: Identified) -> bool:
    """A controller's equation holds exactly between the moves that it is given, while a process always leaves noise."""
    readings, errors = (np.abs(np.diff(each[evidence.values])) for each in (evidence.y, evidence.y - fit.fitted))
    return bool(np.median(errors) < _EXACT * min(np.median(readings), np.sqrt(np.mean(errors**2))))


class Feedback:
    """How the inputs (inputs, rows) of a log answered one target."""

    def __init__(self, u: np.ndarray, y: np.ndarray) -> None:
        rows = np.flatnonzero(np.isfinite(y))[-_MOST_ROWS:]
        signals = standardised(np.vstack([u, y]).T[rows])
        self.changes, self.target = np.diff(signals), len(u)
        self.is_on_line = np.isfinite(y).mean() > _LEAST_MEASURED  # a lab result comes too late to be answered at once
        self.precedence = Precedence(signals, is_log=True)

    def answer(self, place: int) -> Dependence:
        """How earlier readings foretell the input's moves."""
        found = self.precedence.leads(self.target, place, range(self.target))
        return found if found.share > thresholds.FEEDBACK_MIN_SHARE else Dependence(0.0, 0)

    def within_row(self, place: int) -> Dependence:
        """Nothing unless even its small changes go with the reading's, as those of a controller's output do."""
        moves, changes = self.changes[place], self.changes[-1]
        quiet = np.abs(moves) <= np.quantile(np.abs(moves), _QUIET)
        products = (moves[quiet] - moves[quiet].mean()) * (changes[quiet] - changes[quiet].mean())
        if not (self.is_on_line and abs(products.sum()) > _STANDARD_ERRORS * np.linalg.norm(products) + 1e-9):
            return Dependence(0.0, 0)
        return self.precedence.together(self.target, place, range(self.target))

    def passes_noise_on(self, place: int) -> bool:
        """Whether the reading's noise shows in the input, and not the reverse. Of near copies that cannot be told."""
        is_close = thresholds.FEEDBACK_CLOSE < self.within_row(place).share < thresholds.FEEDBACK_ALL_ANSWER
        return is_close and self.precedence.direction(self.target, place, range(self.target)) > 0

    def only_answers(self, place: int) -> bool:
        """For the output of a controller: whether it has next to no moves of its own."""
        return self.within_row(place).share > thresholds.FEEDBACK_ALL_ANSWER and not self.answer(place)

    def looks_like_a_controller(self, place: int, lasting: float) -> bool:
        """`lasting` is the fitted steady gain over the part that comes at once.

        Feedback is negative, so a process acts against the input's later answers, and a controller with them. A
        controller's inverse also fades or reverses; under integral action nothing of it lasts.
        """
        if self.passes_noise_on(place):
            return True
        if answer := self.answer(place):
            return answer.sign == self.within_row(place).sign or lasting < thresholds.FEEDBACK_FADES_TO
        return abs(lasting) < thresholds.FEEDBACK_FADES_TO and self.only_answers(place)
