"""The effects in a two-level design, their analysis of variance, and the settings that they favour."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # its parts load on first use

from setpoint.common.errors import InputError
from setpoint.study.model import Model
from setpoint.training.search.factorial import Design, corners

SIGNIFICANCE = 0.05
Term = tuple[int, ...]  # the factors that are multiplied
Source = tuple[str, float, float, float, float, float]  # a row of the ANOVA table


@dataclass(frozen=True)
class Analysis:
    effects: pd.DataFrame  # an effect is the change in the response from a term's low level to its high one
    anova: pd.DataFrame
    best: Model
    predicted: float  # the fitted response of `best`
    response: np.ndarray  # as analysed: a run that diverged counts as the worst that did not
    critical_t: float  # an effect with a larger |t| is significant
    saturated: bool  # no run is left to measure the noise, so the standard errors are Lenth's


def analyse(design: Design, response: np.ndarray) -> Analysis:
    """Fit main effects, two-factor interactions and curvature to a response of which more is better."""
    diverged = ~np.isfinite(response)
    if diverged.all():
        raise InputError("No run of the factorial design gave a score. Narrow the levels in search.space.")
    # Leaving a failure out would unbalance the design, and hide that its settings are bad.
    response = np.where(diverged, response[~diverged].min(), response)
    aliases = _estimable_terms(design)
    terms, names = list(aliases), [_name(design, term) for term in aliases]
    columns = _columns(design, terms, design.coded)

    # The columns are orthogonal to each other and to the mean, so each is fitted alone.
    sizes = (columns**2).sum(axis=0)
    deviation = response - response.mean()
    coefficients = deviation @ columns / sizes
    residual = deviation - columns @ coefficients
    freedom = len(response) - 1 - len(sizes)

    if freedom:
        noise, noise_freedom = np.sqrt(residual @ residual / freedom), float(freedom)
    else:
        noise, noise_freedom = _lenth((coefficients * np.sqrt(sizes))[: len(terms)])
    effect, error = 2 * coefficients[: len(terms)], 2 * noise / np.sqrt(sizes[: len(terms)])
    t = effect / np.where(error > _rounding(response), error, np.nan)
    effects = pd.DataFrame({"term": names, "effect": effect, "standard error": error, "t": t})
    effects["p"] = 2 * scipy.stats.t.sf(np.abs(t), noise_freedom)
    effects["aliases"] = [", ".join(_name(design, alias) for alias in aliases[term]) for term in terms]

    points = np.vstack([corners(len(design.factors)), design.coded[design.is_centre]])
    predictions = response.mean() + _columns(design, terms, points) @ coefficients
    failed = {tuple(run) for run in design.coded[diverged]}
    best = np.lexsort((-predictions, [tuple(point) in failed for point in points]))[0]
    return Analysis(
        effects=effects,
        anova=_table(design, terms, coefficients**2 * sizes, response, residual),
        best=design.model_at(points[best]),
        predicted=float(predictions[best]),
        response=response,
        critical_t=float(scipy.stats.t.isf(SIGNIFICANCE / 2, noise_freedom)),
        saturated=not freedom,
    )


def _estimable_terms(design: Design) -> dict[Term, list[Term]]:
    """Main effects and two-factor interactions, each with the terms of up to three factors that share its column."""
    runs = design.coded[~design.is_centre]
    alike: dict[bytes, list[Term]] = {}
    for order in (1, 2, 3):
        for term in combinations(range(len(design.factors)), order):
            alike.setdefault(runs[:, term].prod(axis=1).tobytes(), []).append(term)
    return {first: others for first, *others in alike.values() if len(first) <= 2}


def _name(design: Design, term: Term) -> str:
    return " × ".join(design.factors[place].name for place in term)


def _columns(design: Design, terms: list[Term], points: np.ndarray) -> np.ndarray:
    """One column a term; then, if the design has centre runs, one that sets them apart from the corners."""
    columns = [points[:, term].prod(axis=1) for term in terms]
    if design.is_centre.any():
        columns.append((points == 0).any(axis=1) - design.is_centre.mean())
    return np.column_stack(columns).astype(float)


def _lenth(contrasts: np.ndarray) -> tuple[float, float]:
    """The noise and its degrees of freedom, supposing that most effects are nothing else (Lenth 1989)."""
    sizes = np.abs(contrasts)
    first_guess = 1.5 * np.median(sizes)
    return 1.5 * float(np.median(sizes[sizes <= 2.5 * first_guess])), len(sizes) / 3


def _rounding(response: np.ndarray) -> float:
    """Noise below this is only arithmetic, and nothing can be tested against it."""
    return 1e-12 * float(np.abs(response).max())


def _table(
    design: Design, terms: list[Term], squares: np.ndarray, response: np.ndarray, residual: np.ndarray
) -> pd.DataFrame:
    def source(name: str, freedom: int, total: float, against: Source | None = None) -> Source:
        mean = total / freedom if freedom else np.nan
        if against is None or not np.sqrt(against[3]) > _rounding(response):
            return name, freedom, total, mean, np.nan, np.nan
        return name, freedom, total, mean, mean / against[3], scipy.stats.f.sf(mean / against[3], freedom, against[1])

    runs = len(response)
    error = source("Residual", runs - 1 - len(squares), residual @ residual)
    rows = []
    for order, title in enumerate(["Main effects", "Two-factor interactions"], start=1):
        if group := {_name(design, term): squares[place] for place, term in enumerate(terms) if len(term) == order}:
            rows.append(source(title, len(group), sum(group.values()), error))
            rows += [source(name, 1, total, error) for name, total in group.items()]
    if design.is_centre.any():
        rows.append(source("Curvature", 1, squares[-1], error))
    rows.append(error)

    points, point_of_run = np.unique(design.coded, axis=0, return_inverse=True)
    if repeats := runs - len(points):
        scatter = response - (np.bincount(point_of_run, response) / np.bincount(point_of_run))[point_of_run]
        pure = source("Pure error", repeats, scatter @ scatter)
        if unfitted := int(error[1]) - repeats:
            rows.append(source("Lack of fit", unfitted, float(np.sum((residual - scatter) ** 2)), pure))
        rows.append(pure)
    rows.append(("Total", runs - 1, runs * response.var(), np.nan, np.nan, np.nan))
    return pd.DataFrame(rows, columns=["source", "degrees of freedom", "sum of squares", "mean square", "F", "p"])
