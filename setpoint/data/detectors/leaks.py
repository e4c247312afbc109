"""Which inputs were computed from the target.

An exact relation has no direction: `ton = yld / loading` is also `yld = ton * loading`, just as a simulated law is
`y = a * b`. What differs is the rest of the table. A law's inputs are set freely, and nothing can stand in for one of
them. A leak follows from the other inputs, because the target does.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.data.detectors.evidence import Evidence
from setpoint.data.detectors.relations import EXACT, combinations_giving, copies
from setpoint.data.detectors.signals import spread_out, stretches

PREDICTS, PREDICTS_WELL = 0.25, 0.8  # R² out of fold
MOST_RELATIONS = 4
SHORTEST_HOLD = 5  # rows


@dataclass(frozen=True)
class Leak:
    column: int
    partners: tuple[int, ...]  # the inputs that the target is combined with
    dispensable: bool  # the other inputs still predict the target


def leaks(evidence: Evidence, y: np.ndarray, numeric: list[int], usable: list[int]) -> list[Leak]:
    """`numeric` columns may be leaks; `usable` ones may stand in for them."""
    known = np.isfinite(y)
    x = evidence.x[known]
    misfits = {numeric[place]: misfit for place, misfit in copies(x[:, numeric], y[known]).items()}
    rest = [column for column in numeric if column not in misfits]
    usable = [column for column in usable if column not in misfits]
    relations = [[rest[place] for place in places] for places in combinations_giving(x[:, rest], y[known])]
    suspects: dict[int, list[int]] = {}
    for members in relations[:MOST_RELATIONS]:
        if not suspects.keys() & set(members):
            column = _least_free(evidence, members, [column for column in usable if column not in suspects])
            suspects[column] = [member for member in members if member != column]
    if not (misfits or suspects):
        return []
    others = [column for column in usable if column not in suspects]
    skill = evidence.skill(others, y)
    # A copy with noise of its own may be an honest, strong input, so more is asked of its stand-ins.
    found = [
        Leak(column, (), skill > (PREDICTS if misfit < EXACT / 3 else PREDICTS_WELL))
        for column, misfit in misfits.items()
    ]
    for column, partners in suspects.items():
        outsiders_help = skill > PREDICTS and 1 - skill < 0.6 * (1 - evidence.skill(partners, y))
        follows_from_both = (
            len(partners) == 2
            and _are_independent(x[:, partners])
            and min(skill, evidence.skill(partners, evidence.x[:, column])) > PREDICTS_WELL
        )
        if outsiders_help or follows_from_both:
            found.append(Leak(column, tuple(partners), True))
        elif not _are_independent(x[:, [column, *partners]]):
            found.append(Leak(column, tuple(partners), False))
    return found


def is_set_point(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether the column is held at levels around which the target jitters, so that it cannot have come from it.

    A rounded or a sampled copy of the target is held too, but the target strays by a good part of each of its steps.
    """
    known = np.isfinite(values) & np.isfinite(y)
    values, y = values[known], y[known]
    holds = stretches(np.diff(values) == 0, SHORTEST_HOLD - 1) + np.array([0, 1])
    steps = np.abs(np.diff(values[holds[:, 0]]))
    if not steps.any() or np.diff(holds).sum() < len(values) / 4:
        return False
    holds = holds[spread_out(len(holds), 200)]
    jitter = np.average([y[start:end].std() for start, end in holds], weights=np.diff(holds)[:, 0])
    return bool(0 < jitter / y.std() < 0.1 * np.median(steps[steps > 0]) / values.std())


def _least_free(evidence: Evidence, members: list[int], usable: list[int]) -> int:
    """The member that depends most on the inputs outside the relation; failing that, on the other members."""
    outsiders = [column for column in usable if column not in members]
    skills = [evidence.skill(outsiders, evidence.x[:, member]) for member in members]
    if max(skills) > 0.05:
        return members[int(np.argmax(skills))]
    ties = _correlations(evidence.x[:, members]).sum(axis=0).round(6)
    return members[len(members) - 1 - int(np.argmax(ties[::-1]))]  # computed columns tend to come last


def _are_independent(x: np.ndarray) -> bool:
    return bool(np.triu(_correlations(x), 1).max() < max(0.1, 3 / np.sqrt(len(x))))


def _correlations(x: np.ndarray) -> np.ndarray:
    return pd.DataFrame(x).corr("spearman").abs().fillna(0).to_numpy()
