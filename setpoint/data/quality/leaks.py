"""Target leakage: inputs that were computed from the target, judged by how well the others predict it.

An exact relation has no direction: `ton = yld / loading` is also `yld = ton * loading`, just as a simulated law is
`y = a * b`. What differs is the rest of the table. A law's inputs are set freely, and nothing can stand in for one of
them. A leak follows from the other inputs, because the target does.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.signals import sample_positions, stretches
from setpoint.data.quality.exact_relations import EXACT, combinations_giving, copies

MOST_FEATURES, FOLDS = 60, 4
PREDICTS, PREDICTS_WELL = 0.25, 0.8  # R² out of fold
MOST_RELATIONS = 4
SHORTEST_HOLD = 5  # rows


@dataclass(frozen=True)
class CrossValidation:
    """A sample of rows. Columns are given by their places."""

    x: np.ndarray  # (rows, inputs), with categories as codes
    earlier: np.ndarray  # (lags, rows, inputs); a process answers late. No lags unless the rows are in time order.
    sequential: bool  # then folds are contiguous, or any two slow signals would predict each other

    def r2(self, columns: list[int], y: np.ndarray) -> float:
        """Out of fold."""
        known = np.isfinite(y)
        if known.sum() < 2 * FOLDS or np.ptp(y[known]) == 0:
            return 0.0
        return float(1 - np.mean(self.residuals(columns, y)[known] ** 2) / y[known].var())

    def residuals(self, columns: list[int], y: np.ndarray) -> np.ndarray:
        """Of a linear model or of a forest, whichever is better."""
        # Most tables hold no suspect, and need not wait for these imports.
        from sklearn.ensemble import ExtraTreesRegressor
        from sklearn.linear_model import RidgeCV
        from sklearn.model_selection import KFold, cross_val_predict

        known = np.isfinite(y)
        residuals = y - y[known].mean()
        if not columns or known.sum() < 2 * FOLDS:
            return residuals
        wanted = residuals[known]
        x = _features(np.hstack([self.x[:, columns], *self.earlier[:, :, columns]])[known], wanted)
        splits = KFold(FOLDS) if self.sequential else KFold(FOLDS, shuffle=True, random_state=0)
        forest = ExtraTreesRegressor(16, min_samples_leaf=1 + len(x) // 400, max_features=0.6, random_state=0)
        errors = [wanted - cross_val_predict(model, x, wanted, cv=splits) for model in (RidgeCV(), forest)]
        residuals[known] = min(errors, key=np.linalg.norm)
        return residuals


def _features(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    finite = np.isfinite(x)
    x = np.where(finite, x - np.where(finite, x, 0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1), 0)
    x /= np.maximum(x.std(axis=0), 1e-300)
    # Picking from thousands on the same rows would find skill in noise, so a wide table keeps only clear signs.
    if x.shape[1] > 2 * MOST_FEATURES:
        strength = np.abs(x.T @ y) / max(float(np.linalg.norm(y)), 1e-300)
        return x[:, np.argsort(-strength)[: np.clip(np.sum(strength > 4), 1, MOST_FEATURES)]]
    return x


@dataclass(frozen=True)
class Leak:
    column: int
    partners: tuple[int, ...]  # the inputs that the target is combined with
    dispensable: bool  # the other inputs still predict the target


def leaks(folds: CrossValidation, y: np.ndarray, numeric: list[int], usable: list[int]) -> list[Leak]:
    """`numeric` columns may be leaks; `usable` ones may stand in for them."""
    known = np.isfinite(y)
    x = folds.x[known]
    misfits = {numeric[place]: misfit for place, misfit in copies(x[:, numeric], y[known]).items()}
    rest = [column for column in numeric if column not in misfits]
    usable = [column for column in usable if column not in misfits]
    relations = [[rest[place] for place in places] for places in combinations_giving(x[:, rest], y[known])]
    suspects: dict[int, list[int]] = {}
    for members in relations[:MOST_RELATIONS]:
        if not suspects.keys() & set(members):
            column = _most_dependent(folds, members, [column for column in usable if column not in suspects])
            suspects[column] = [member for member in members if member != column]
    if not (misfits or suspects):
        return []
    others = [column for column in usable if column not in suspects]
    score = folds.r2(others, y)
    # A copy with noise of its own may be an honest, strong input, so more is asked of its stand-ins.
    found = [
        Leak(column, (), score > (PREDICTS if misfit < EXACT / 3 else PREDICTS_WELL))
        for column, misfit in misfits.items()
    ]
    for column, partners in suspects.items():
        outsiders_help = score > PREDICTS and 1 - score < 0.6 * (1 - folds.r2(partners, y))
        follows_from_both = (
            len(partners) == 2
            and _are_independent(x[:, partners])
            and min(score, folds.r2(partners, folds.x[:, column])) > PREDICTS_WELL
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
    holds = holds[sample_positions(len(holds), 200)]
    jitter = np.average([y[start:end].std() for start, end in holds], weights=np.diff(holds)[:, 0])
    return bool(0 < jitter / y.std() < 0.1 * np.median(steps[steps > 0]) / values.std())


def _most_dependent(folds: CrossValidation, members: list[int], usable: list[int]) -> int:
    """The member that depends most on the inputs outside the relation; failing that, on the other members."""
    outsiders = [column for column in usable if column not in members]
    scores = [folds.r2(outsiders, folds.x[:, member]) for member in members]
    if max(scores) > 0.05:
        return members[int(np.argmax(scores))]
    ties = _correlations(folds.x[:, members]).sum(axis=0).round(6)
    return members[len(members) - 1 - int(np.argmax(ties[::-1]))]  # computed columns tend to come last


def _are_independent(x: np.ndarray) -> bool:
    return bool(np.triu(_correlations(x), 1).max() < max(0.1, 3 / np.sqrt(len(x))))


def _correlations(x: np.ndarray) -> np.ndarray:
    return pd.DataFrame(x).corr("spearman").abs().fillna(0).to_numpy()
