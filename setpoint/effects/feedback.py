"""A relation within one row may be the process, or a controller that acts faster than the log is written."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from setpoint.common import thresholds
from setpoint.effects.evidence import Evidence
from setpoint.effects.identification import Identified, identify
from setpoint.effects.precedence import Dependence, Precedence, standardised
from setpoint.effects.response import Move, Response

_MOST_ROWS = 10_000
_EXACT = 0.2  # the median error, over the median change of the readings and over the errors' RMS
_AT_ONCE = 0.02  # of the step response's peak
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
    loops = Loops({move.column for move in moves if feedback.answer(move.place)})
    signs = {move.column: feedback.sign_of_control(move, response, _is_exact(evidence, fit)) for move in moves}
    suspects = [move for move in moves if signs[move.column]]

    def delayed(some: list[Move]) -> Identified:
        earliest = np.any([move.inputs for move in some], axis=0).astype(int)
        return identify(replace(evidence, earliest=earliest)) if some else fit

    other = delayed(suspects)
    for move in suspects:
        acts_later = Response.of(other).is_clear(move, -feedback.within_row(move.place).sign)
        if signs[move.column] == "exact":  # a dead time of just one row would fit any immediate effect, reversed
            acts_later &= other.terms.main[move.place].dead_time > 1
        if signs[move.column] == "strong" and not acts_later:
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
        if abs(products.sum()) <= _STANDARD_ERRORS * np.linalg.norm(products) + 1e-9:
            return Dependence(0.0, 0)
        return self.precedence.together(self.target, place, range(self.target))

    def sign_of_control(self, move: Move, response: Response, is_exact: bool) -> Literal["", "exact", "weak", "strong"]:
        """Whether the fitted immediate effect may be a controller's. After a strong sign, it is never used."""
        within_row, answer, steps = (
            self.within_row(move.place),
            self.answer(move.place),
            response.step_response(move.ends),
        )
        if not within_row or abs(steps[0]) <= _AT_ONCE * np.abs(steps).max() or move.sign == within_row.sign:
            return ""
        lasting, is_copy = steps[-1] / steps[0], within_row.share > thresholds.FEEDBACK_ALL_ANSWER
        # A controller's inverse fades or reverses. Under integral action, nothing of it lasts.
        if lasting < thresholds.FEEDBACK_FADES_TO and (answer or (is_copy and lasting > -thresholds.FEEDBACK_FADES_TO)):
            return "strong"
        # A controller passes the reading's noise on. Of near copies, that cannot be told.
        is_close = within_row.share > thresholds.FEEDBACK_CLOSE and not is_copy
        if is_close and self.precedence.direction(self.target, move.place, range(self.target)) > 0:
            return "strong"
        # Feedback is negative, so a process acts against the later answers. But a noisy meter mimics such answers.
        if answer and answer.sign == within_row.sign:
            return "weak"
        return "exact" if is_exact else ""
