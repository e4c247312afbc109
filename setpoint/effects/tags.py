"""The roles of a historian's tags, from their behaviour: set points stand still and step, measurements track them, and
valves answer the difference. Rows are in time order, and NaN is a missing value.
"""

from dataclasses import dataclass

import numpy as np

from setpoint.common.arrays import evenly

SHORTEST_REST = 3  # rows; a reading often repeats once by chance
RESTING = 0.7  # of the rows; what is left has room for ramps and for bursts of moves
FLICKER = 0.25  # of the rests end only to resume at the same level: a last digit, or a signal at its limit
MOST = 0.8  # of the steps must share a period or a size before it counts as the instrument's; a few samples get lost
JITTER = 0.15  # of a sampling period, as when a daily sample is taken a few hours late
FEWEST_ALIKE = 5  # steps, or levels; fewer may be alike by chance or by design
SMALL_STEP = 0.05  # of a column's range; the usual step between levels chosen at random is 0.3
BRIEF_HOLD, SMALL_BRIEF_STEP = 10, 0.15  # rows, and range: a historian's compression holds a reading for a few rows
FEWEST_STEPS = 3  # that a measurement must follow; among many tags, one follows fewer by chance
MOST_HOLDS = 200  # are enough to judge a loop by
OFFSET = 0.3  # of a usual step; an unrelated reading at the same mean level is off by more than a whole step
MANY_STEPS, WIDE_OFFSET = 10, 0.6  # over so many, chance is ruled out for a loosely tuned or disturbed loop as well
IN_AUTOMATIC = 0.7  # of the holds; in the others a loop may be in manual, saturated or still on its way
SPANS = (1, 4, 16)  # rows to average; the control law shows row by row only if the log has the controller's own samples
FEWEST_SPANS = 30  # ten for each term of the control law
CALM = 0.85  # of the time, with the smallest errors, a controller is taken to be within its limits
CONTROL_LAW = 0.5  # of the variance of a valve's moves; feedforward and sampling take the rest
RESPONSE = 4  # standard errors of a correlation, which chance does not reach among some hundred tags
OWN_SHARE = 0.1  # of that variance, beyond what a mere copy of the measurement or of the set point would explain


@dataclass(frozen=True)
class ControlLoop:
    """The places of its columns."""

    set_point: int
    measurement: int
    valve: int | None  # or whichever output of the controller is logged


@dataclass(frozen=True)
class _Holds:
    """The stretches in which a column rests."""

    starts: np.ndarray
    ends: np.ndarray  # one past the last row
    levels: np.ndarray


def stands_still(column: np.ndarray) -> bool:
    """Whether it rests and steps like something that is set, and unlike a held sample or a coarse reading."""
    holds = _holds(column)
    return holds is not None and not (_creeps(holds) or _totalises(holds) or steps_periodically(column))


def jumps_between_levels(column: np.ndarray) -> bool:
    """As in a trial, whose fixed period and whose log's earlier small moves would pass for an instrument's."""
    if (holds := _holds(column)) is None:
        return False
    is_known = np.ones(len(holds.levels), bool)
    is_known[np.unique(holds.levels, return_index=True)[1]] = False
    is_jump = np.abs(np.diff(holds.levels)) > SMALL_BRIEF_STEP * np.ptp(holds.levels)
    return bool(np.sum(is_known[1:] & is_jump & (holds.ends - holds.starts >= BRIEF_HOLD)[1:]) >= FEWEST_STEPS)


def steps_periodically(column: np.ndarray) -> bool:
    """Whether it is renewed at a fixed period and held in between, as by an analyser."""
    rows = np.flatnonzero(np.isfinite(column))
    intervals = np.sort(np.diff(rows[_changes(column[rows])]))
    if len(intervals) < FEWEST_ALIKE:
        return False
    period = intervals[len(intervals) // 4 : -(len(intervals) // 4)].mean()
    # A period that is no whole number of rows shows as the two numbers beside it.
    return bool(period >= 2 and np.mean(np.abs(intervals - period) < max(1, JITTER * period)) >= MOST)


def control_loops(values: np.ndarray) -> list[ControlLoop]:
    """The loops among (rows, columns) whose set points were moved, in the order of those. No column has two roles."""
    columns = np.ascontiguousarray(values.T, dtype=float)
    stepping = {
        place: holds
        for place, column in enumerate(columns)
        if (holds := _holds(column)) is not None and len(holds.levels) > FEWEST_STEPS
    }
    if not stepping:
        return []
    columns = np.array([_filled(column) for column in columns])
    pairs = _tracking_pairs(columns, stepping)
    valves = _valves(columns, pairs, [*stepping, *pairs.values()]) if pairs else {}
    return [ControlLoop(place, pairs[place], valves.get(place)) for place in sorted(pairs)]


def block_moves(columns: np.ndarray, span: int) -> np.ndarray:
    """For (columns, rows), the change from each mean of `span` rows to the next."""
    blocks = columns.shape[1] // span
    return np.diff(columns[:, : blocks * span].reshape(len(columns), blocks, span) @ np.full(span, 1 / span))


def _changes(readings: np.ndarray) -> np.ndarray:
    """The places of those that differ from the one before, by more than the rounding of an average."""
    return np.flatnonzero(np.abs(np.diff(readings)) > 1e-12 * np.abs(readings[1:])) + 1


def _holds(column: np.ndarray) -> _Holds | None:
    """None unless the column rests for most of the time, and goes from one level to another."""
    rows = np.flatnonzero(np.isfinite(column))
    edges = np.r_[0, _changes(column[rows]), len(rows)]
    rests = np.flatnonzero(np.diff(edges) >= SHORTEST_REST)
    firsts, lasts = edges[rests], edges[rests + 1] - 1
    if len(rests) < 2 or np.sum(lasts + 1 - firsts) < RESTING * len(rows):
        return None
    levels = column[rows[firsts]]
    new = np.r_[0, _changes(levels)]
    if len(new) - 1 < (1 - FLICKER) * (len(levels) - 1):
        return None
    return _Holds(rows[firsts[new]], rows[lasts[np.r_[new[1:], len(levels)] - 1]] + 1, levels[new])


def _creeps(holds: _Holds) -> bool:
    """A coarse reading, or one that is stored only beyond a deadband, goes through its range by small steps."""
    steps, extent = np.abs(np.diff(holds.levels)), np.ptp(holds.levels)
    smallest = np.quantile(steps, 0.1)
    by_one_digit = np.mean(steps < 1.5 * smallest) >= MOST and extent >= FEWEST_ALIKE * smallest
    small = SMALL_BRIEF_STEP if np.median(holds.ends - holds.starts) < BRIEF_HOLD else SMALL_STEP
    return bool(by_one_digit or np.median(steps) < small * extent)


def _totalises(holds: _Holds) -> bool:
    """A counter of running hours rests too, but it only ever climbs, and takes its time."""
    climbs = holds.starts[1:] - holds.ends[:-1]
    return bool(np.all(np.diff(holds.levels) > 0) and np.median(climbs) > SHORTEST_REST)


def _filled(column: np.ndarray) -> np.ndarray:
    """With the last known value in each gap."""
    known = np.isfinite(column)
    if known.all():
        return column
    return column[known][np.maximum(known.cumsum() - 1, 0)] if known.any() else np.zeros(len(column))


def _tracking_pairs(columns: np.ndarray, stepping: dict[int, _Holds]) -> dict[int, int]:
    """Each set point's measurement."""
    sums = np.zeros((len(columns), columns.shape[1] + 1))
    np.cumsum(columns, axis=1, out=sums[:, 1:])
    changes = np.count_nonzero(columns[:, 1:] != columns[:, :-1], axis=1)
    matches = []
    for set_point, holds in stepping.items():
        offsets = _offsets(columns, sums, holds)
        near = offsets < (WIDE_OFFSET if len(holds.levels) > MANY_STEPS else OFFSET)
        # A copy of the set point changes no more often than it does. A ramped copy comes after any live reading.
        for place in np.flatnonzero(near & (changes > 2 * changes[set_point])).tolist():
            if len(np.unique(columns[place])) > FEWEST_ALIKE:  # or it is a switch that works with another
                matches.append(((place in stepping, changes[set_point], offsets[place]), set_point, place))
    return _best_first(matches)


def _offsets(columns: np.ndarray, sums: np.ndarray, holds: _Holds) -> np.ndarray:
    """How far each column ends from the levels that were held, in usual steps. Infinite unless it follows the steps."""
    before = evenly(len(holds.levels) - 1, MOST_HOLDS)
    both = np.array([before, before + 1])
    ends, levels, steps = holds.ends[both], holds.levels[both], np.diff(holds.levels)[before]
    tails = (ends - holds.starts[both]) // 2
    errors = (sums[:, ends] - sums[:, ends - tails]) / tails - levels  # (columns, before and after, steps)
    usual_step = np.median(np.abs(steps))
    offsets = np.quantile(np.abs(errors), IN_AUTOMATIC, axis=(1, 2), method="higher") / usual_step
    biases = np.median(errors, axis=(1, 2)) / usual_step
    shortfalls = np.median((errors[:, 0] - errors[:, 1]) / steps, axis=1)
    # When a rounded or held copy of a reading steps, the reading itself has already gone half of the way or more.
    head_starts = np.median((columns[:, ends[0] - 1] - levels[0]) / steps, axis=1)
    return np.where(np.max([np.abs(biases), np.abs(shortfalls), head_starts], axis=0) < OFFSET, offsets, np.inf)


def _valves(columns: np.ndarray, pairs: dict[int, int], taken: list[int]) -> dict[int, int]:
    """Each set point's valve: the column that a PI law explains best."""
    fits, responds = np.zeros((len(pairs), len(columns))), np.zeros((len(pairs), len(columns)), bool)
    for span in (span for span in SPANS if columns.shape[1] > FEWEST_SPANS * span):
        moves = block_moves(columns, span)
        variances = np.einsum("ij,ij->i", moves, moves)
        for loop, (set_point, measurement) in enumerate(pairs.items()):
            integral = block_moves(np.cumsum(columns[set_point] - columns[measurement])[None], span)[0]
            terms = np.array([-moves[measurement], moves[set_point], integral])
            if span == 1:  # a log may show the valve a row after the error that it answers
                variant = _control_law_fit(terms[:, :-1], moves[:, 1:], variances)
            else:  # the law does not hold while the set point is ramped or the valve is at its end
                calm = np.abs(integral) <= np.quantile(np.abs(integral), CALM)
                variant = _control_law_fit(terms * calm, moves, moves**2 @ calm)
            fits[loop] = np.max([fits[loop], variant, _control_law_fit(terms, moves, variances)], axis=0)
            # A disturbance mirrors the valve that cancels it, but does not respond to the set point.
            steps = moves[set_point]
            responds[loop] |= len(steps) * (moves @ steps) ** 2 > RESPONSE**2 * variances * (steps @ steps)
    responds[:, taken] = False
    set_points, candidates = list(pairs), np.argwhere(responds & (fits > CONTROL_LAW)).tolist()
    return _best_first([((-fits[loop, place],), set_points[loop], place) for loop, place in candidates])


def _control_law_fit(terms: np.ndarray, moves: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each column's R² on the velocity form of a PI law with set-point weighting: K (b dSP - dPV + error dt / Ti)."""
    gram, products = terms @ terms.T, terms @ moves.T
    weights = np.linalg.lstsq(gram, products)[0]
    explained = np.sum(weights * products, axis=0)
    by_one_move = products[:2] ** 2 / np.maximum(gram.diagonal()[:2, None], np.finfo(float).tiny)
    needs_both = explained - by_one_move.max(axis=0) > OWN_SHARE * variances
    # A controller answers a rise of the measurement as it does a fall of the set point. The process follows both alike.
    opposes = weights[0] * (weights[1] + weights[2]) > 0
    return np.divide(explained, variances, out=np.zeros(len(moves)), where=needs_both & opposes)


def _best_first(matches: list[tuple[tuple, int, int]]) -> dict[int, int]:
    """Pairs from (rank, one column, another), lowest rank first, that use no column twice."""
    pairs, used = {}, set[int]()
    for _, one, other in sorted(matches):
        if used.isdisjoint((one, other)):
            pairs[one] = other
            used |= {one, other}
    return pairs
