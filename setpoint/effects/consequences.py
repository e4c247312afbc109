"""Which inputs follow from the decisions. Holding such a consequence (a mediator) would hide the decision's effect.

Leaving out a condition does harm only if a decision follows it. So whatever a decision clearly leads is left out, and
where neither clearly leads, the question matters only if holding the input hides much of the effect.
"""

from dataclasses import dataclass, field

import numpy as np

from setpoint.common import thresholds
from setpoint.common.columns import Columns
from setpoint.data import name_hints
from setpoint.effects.precedence import Precedence, standardised
from setpoint.effects.properties import category_properties
from setpoint.effects.question import Question
from setpoint.effects.tags import control_loops, jumps_between_levels, stands_still
from setpoint.predictor.record import Record

_MOST_CELLS = 400_000
_REVERSED = np.inf  # holding the input reverses the effect, so it is a disturbance that the decision answers
_GIVEN = name_hints.GIVEN - {"in"}  # "T in bed" is no inlet


@dataclass
class CausalRoles:
    """Columns of the raw array."""

    follows: dict[int, int] = field(default_factory=dict)  # each consequence, with a decision that it follows
    undecided: dict[int, int] = field(default_factory=dict)  # a decision, with an input that may lead it or follow it
    assumed: list[int] = field(default_factory=list)  # consequences of which the data do not show that they follow
    valves: dict[int, int] = field(default_factory=dict)  # a decision that a controller owns, with its set point


def causal_roles(record: Record, columns: Columns, targets: tuple[str, ...], question: Question) -> CausalRoles:
    raw, roles = record.raw, CausalRoles()
    numeric = np.flatnonzero(~columns.text_sources & (np.fmax.reduce(raw) > np.fmin.reduce(raw))).tolist()
    if len(raw) < thresholds.CONSEQUENCE_MIN_ROWS or len(numeric) < 2:
        return roles
    decisions = [column for column in question.places(question.decisions, columns) if column in numeric]
    if record.is_log:
        _add_loops(roles, raw, numeric, decisions)
    exempt = {*question.places(question.conditions, columns), *category_properties(raw, columns.text_sources)}
    stepped = {column for column in decisions if record.is_log and jumps_between_levels(raw[:, column])}
    measured = [each for each in numeric if each not in exempt | stepped and not _is_set(raw[:, each], record.is_log)]
    evidence = _Evidence(record, columns, numeric, [targets.index(name) for name in question.targets])
    given = [column for column in question.places(question.conditions, columns) if column in numeric]
    for column in (column for column in decisions if record.is_log and column in measured):
        for cause in (each for each in numeric if each not in {*exempt, *roles.follows} and stands_still(raw[:, each])):
            if column not in roles.follows and evidence.copies(column, cause):  # a valve whose loop was not found
                (roles.follows if cause in decisions else roles.valves)[column] = cause
    # Decisions come first, as one that merely follows another must not count as known when the rest are judged.
    for column in sorted(measured, key=lambda column: column not in decisions):
        causes = [each for each in decisions if each not in roles.follows and each not in roles.valves]
        for decision in (each for each in causes if each != column and column not in roles.follows):
            known = [each for each in (*causes, *given) if each not in (column, decision)]
            if column in decisions:
                verdict: bool | None = evidence.is_result_of(column, decision, known)
            else:
                verdict = evidence.follows(column, decision, known)
            if verdict:
                roles.follows[column] = decision
            elif verdict is None:
                roles.undecided[decision] = column
    roles.assumed = evidence.assumed
    roles.undecided = {decision: column for decision, column in roles.undecided.items() if column not in roles.follows}
    return roles


def _is_set(values: np.ndarray, is_log: bool) -> bool:
    few = len(np.unique(values[np.isfinite(values)])) < thresholds.CONSEQUENCE_MIN_VALUES
    return few or (is_log and stands_still(values))


def _add_loops(roles: CausalRoles, raw: np.ndarray, numeric: list[int], decisions: list[int]) -> None:
    """The tags of one loop are one decision: its set point, or else its measurement."""
    for loop in control_loops(raw[:, numeric]):
        pair = [numeric[loop.set_point], numeric[loop.measurement]]
        valves = [] if loop.valve is None else [numeric[loop.valve]]
        if leaders := [column for column in pair if column in decisions]:
            roles.follows |= {column: leaders[0] for column in (*pair, *valves) if column != leaders[0]}
        else:
            roles.valves |= {valve: pair[0] for valve in valves if valve in decisions}


class _Evidence:
    def __init__(self, record: Record, columns: Columns, numeric: list[int], targets: list[int]) -> None:
        rows = slice(-max(_MOST_CELLS // len(numeric), 2000), None)
        self.names, self.is_log, self.y = columns.sources, record.is_log, record.y[rows, targets].T
        self.place = {column: place for place, column in enumerate(numeric)}
        self.z = standardised(record.raw[rows, numeric])
        self.assumed: list[int] = []
        self.precedence = Precedence(self.z, record.is_log)

    def follows(self, column: int, decision: int, known: list[int]) -> bool | None:
        """None if it matters, and the data cannot tell."""
        x, d, given = self.place[column], self.place[decision], [self.place[each] for each in known]
        if (leader := self._leader(x, d, given)) is not None:
            return leader == d
        if not (together := self._together(x, d, given)):
            return False
        others = (place for place in range(len(self.z)) if place not in (x, d))
        apart = [place for place in others if place in given or not self.precedence.together(place, d, given)]
        if _REVERSED in (kept := self._kept(x, d, apart)):
            return False
        direction = self.precedence.direction(d, x, apart)
        if min(kept, default=1) > 1 - thresholds.CONSEQUENCE_HIDDEN:
            # Holding it hides nothing at once. In a log it might with a lag, and a copy would pin the decision down.
            is_copy = (
                together > thresholds.CONSEQUENCE_COPY and max(kept, default=2) < 1 + thresholds.CONSEQUENCE_HIDDEN
            )
            return self.is_log and (is_copy or (direction > 0 and together > thresholds.CONSEQUENCE_HIDDEN))
        return direction > 0 if direction else self._by_assumption(column, kept)

    def _by_assumption(self, column: int, kept: list[float]) -> bool | None:
        """The data are silent, so the name may speak. And nobody makes a decision follow what it cannot counter."""
        explains_all = max(kept) < thresholds.CONSEQUENCE_HIDDEN / 2
        if name_hints.says(self.names[column], _GIVEN):
            return None if explains_all else False
        if explains_all or name_hints.says(self.names[column], name_hints.RESULTING):
            self.assumed.append(column)
            return True
        return False if min(kept) > thresholds.CONSEQUENCE_TOLERATED else None

    def _together(self, x: int, d: int, given: list[int]) -> float:
        """Their partial R² within a row; 0 for parts of a recipe, which are tied only through the other parts."""
        knowns = (given, range(len(self.z)), ())
        *partial, alone = (self.precedence.together(x, d, known).share for known in knowns)
        is_recipe = max(partial) > 1 - thresholds.HELD_MAX_RESIDUAL_VARIANCE and alone < thresholds.CONSEQUENCE_COPY
        return 0.0 if is_recipe and not self.is_log else max(partial)

    def copies(self, column: int, cause: int) -> bool:
        x, d = self.place[column], self.place[cause]
        return self.precedence.together(x, d, []).share > thresholds.CONSEQUENCE_COPY

    def is_result_of(self, column: int, decision: int, known: list[int]) -> bool:
        """For an input that the study calls a decision too, which takes more to overrule."""
        x, d, given = self.place[column], self.place[decision], [self.place[each] for each in known]
        if self._leader(x, d, given) == d:
            return min(self._kept(x, d, given), default=1) < thresholds.CONSEQUENCE_TOLERATED
        return name_hints.says(self.names[column], name_hints.RESULTING) and bool(self.follows(column, decision, known))

    def _leader(self, x: int, d: int, given: list[int]) -> int | None:
        forward, backward = self.precedence.leads(d, x, given), self.precedence.leads(x, d, given)
        together = self.precedence.together(x, d, given)
        # A decision that follows a condition within the row leads its noisy reading a little.
        if forward.share > max(thresholds.CLEAR_LEAD * backward.share, min(together.share, thresholds.SLIGHT_LEAD)):
            return d
        if forward and backward and forward.sign != backward.sign and not together:
            return d  # negative feedback: the decision answers its own consequence
        return x if backward.share > thresholds.CLEAR_LEAD * forward.share else None

    def _kept(self, x: int, d: int, given: list[int]) -> list[float]:
        """For each target on which the decision shows an effect, the share that is left when the input is held too."""
        shares = []
        for y in self.y:
            rows = np.isfinite(y)
            decision, held = (np.vander(self.z[each, rows], 4)[:, :3] for each in (d, x))
            rest = np.column_stack([np.ones(rows.sum()), *self.z[given][:, rows]])
            shares.append(_share_kept(y[rows], decision, held, rest))
        return [share for share in shares if share is not None]


def _share_kept(y: np.ndarray, decision: np.ndarray, held: np.ndarray, rest: np.ndarray) -> float | None:
    """None if the decision shows no effect."""
    if (freedom := len(y) - decision.shape[1] - held.shape[1] - rest.shape[1]) < thresholds.CONSEQUENCE_MIN_ROWS / 2:
        return None
    y, decision = _residuals(y, rest), _residuals(decision, rest)
    effect = y - _residuals(y, decision)
    if effect @ effect <= thresholds.CONSEQUENCE_CHANCE / freedom * (y @ y):
        return None
    y, effect = _residuals(np.column_stack([y, effect]), np.hstack([rest, held])).T
    kept = effect @ y / (effect @ effect + 1e-300)
    error = np.sqrt(np.sum((y - kept * effect) ** 2) / freedom / (effect @ effect + 1e-300))
    return _REVERSED if kept < -thresholds.CONSEQUENCE_HIDDEN / 2 - 3 * error else float(kept)


def _residuals(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return values - known @ np.linalg.lstsq(known.T @ known, known.T @ values, rcond=1e-11)[0]
