"""Which inputs a model should not be given."""

from collections import defaultdict

import numpy as np
import pandas as pd

from setpoint.common.signals import is_smooth, spread_out
from setpoint.common.wording import quoted
from setpoint.data.quality import sensors, times
from setpoint.data.quality.inspection import Inspection
from setpoint.data.quality.leaks import PREDICTS, CrossValidation, is_set_point, leaks

SAMPLE, LAGS, MOST_LAGGED = 1000, (4, 15), 30
NAMED, NEEDED = "the study names it", "the other inputs do not predict the target"

Suspects = dict[str, tuple[str, str | None]]  # what each input is taken for, and why it stays, if it does


def inspect_inputs(found: Inspection) -> None:
    remaining = found.remaining
    rows = slice(None) if remaining.all() else remaining
    _drop_uninformative(found, rows)
    targets = found.numeric(found.roles.targets)
    samples = {name: np.flatnonzero(remaining & np.isfinite(values)) for name, values in targets.items()}
    samples = {name: places[spread_out(len(places), SAMPLE)] for name, places in samples.items() if len(places) > 2}
    if not (samples and found.inputs):
        return
    names, numeric = found.inputs, found.numeric(found.inputs)
    kinds = {name: kind for name, values in numeric.items() if (kind := times.clock_kind(values[rows]))}
    others = [place for place, name in enumerate(names) if name not in kinds]
    smooth = [is_smooth(values) for name, values in numeric.items() if name not in kinds]
    sequential = found.ordered or sum(smooth) > len(smooth) / 2
    cases = {name: (_evidence(found, places, sequential), targets[name][places]) for name, places in samples.items()}

    # The study's own formulas were checked not to read a target.
    read = [place for place in others if names[place] in numeric and names[place] not in found.roles.derived]
    leaking: Suspects = {}
    for target, (evidence, y) in cases.items():
        for leak in leaks(evidence, y, read, others):
            if not leak.partners and is_set_point(numeric[names[leak.column]][rows], targets[target][rows]):
                continue
            partners = quoted(names[place] for place in leak.partners)
            what = f"computable from '{target}' and {partners}" if partners else f"'{target}' in another form"
            if leak.dispensable or names[leak.column] not in leaking:
                leaking[names[leak.column]] = (what, None if leak.dispensable else NEEDED)
    honest = [place for place in others if names[place] not in leaking or leaking[names[place]][1]]
    counters = [name for name, kind in kinds.items() if kind == times.COUNTER and not found.ordered]
    sortable = [name for name in counters if not sequential or times.looks_sorted(numeric[name][rows])]
    ticking = _judge_clocks(kinds, sortable, names, honest, list(cases.values())) if kinds else {}
    _settle(found, "leak", leaking, found.roles.named, ", so it may leak the answer")
    _settle(found, "clock", ticking, found.roles.named, ", which says when and not why")


def _drop_uninformative(found: Inspection, rows: slice | np.ndarray) -> None:
    numeric, dead, labels = found.numeric(found.inputs), [], []
    for name in found.inputs:
        if name in numeric:
            if sensors.is_dead(numeric[name][rows]):
                dead.append(name)
        elif (distinct := (cells := found.table.frame[name][rows]).nunique(dropna=False)) < 2:
            dead.append(name)
        elif sensors.is_identifier(distinct, len(cells)):
            labels.append(name)
    _settle(found, "dead_sensor", dict.fromkeys(dead, ("constant or empty", None)), found.roles.optimised)
    what = "text with too many different values for a category, like an identifier"
    _settle(found, "identifier", dict.fromkeys(labels, (what, None)), found.roles.named)


def _evidence(found: Inspection, rows: np.ndarray, sequential: bool) -> CrossValidation:
    lags = LAGS if found.ordered and len(found.inputs) <= MOST_LAGGED and len(found.origin) > 20 * LAGS[-1] else ()
    places = np.maximum(rows - np.array([0, *lags])[:, None], 0)
    numeric = found.numeric(found.inputs)
    columns = [
        numeric[name][places]
        if name in numeric
        else pd.factorize(found.table.frame[name].iloc[places.ravel()])[0].reshape(places.shape)
        for name in found.inputs
    ]
    x = np.stack(columns, axis=-1).astype(float)
    return CrossValidation(x[0], x[1:], sequential)


def _judge_clocks(
    kinds: dict[str, str],
    sortable: list[str],
    names: list[str],
    others: list[int],
    cases: list[tuple[CrossValidation, np.ndarray]],
) -> Suspects:
    errors = [evidence.residuals(others, y) for evidence, y in cases]
    skills = [1 - np.mean(error**2) / y.var() for error, (_, y) in zip(errors, cases, strict=True) if y.var()]
    stays = None if skills and np.mean(np.maximum(skills, 0)) > PREDICTS else NEEDED

    def is_design_factor(name: str) -> bool:
        """A rising column that explains what the others cannot is a factor that the rows were sorted by."""
        return name in sortable and any(
            _explains(evidence.x[:, names.index(name)], error)
            for error, (evidence, _) in zip(errors, cases, strict=True)
        )

    return {name: (kind, stays) for name, kind in kinds.items() if not is_design_factor(name)}


def _explains(values: np.ndarray, errors: np.ndarray) -> bool:
    known = np.isfinite(values)
    if len(np.unique(values[known])) < 5:
        return False
    left = errors[known] - np.polynomial.Polynomial.fit(values[known], errors[known], 3)(values[known])
    return bool(left.var() < (1 - min(12 / known.sum(), 0.3)) * errors[known].var())  # more than chance would


def _settle(found: Inspection, code: str, suspects: Suspects, protected: frozenset[str], risk: str = "") -> None:
    """Drop those that nothing speaks for, and report all that share a fate in one finding."""
    alike = defaultdict(list)
    for name, (what, stays) in suspects.items():
        stays = NAMED if name in protected else stays
        alike[what, stays].append(name)
        if not stays:
            found.dropped[name] = what
    for (what, stays), names in alike.items():
        done = f"kept, because {stays}" if stays else "left out of the inputs"
        found.note(code, f"{'Each of ' * (len(names) > 1)}{quoted(names)} is {what}{risk}; it is {done}.")
