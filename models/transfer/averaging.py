"""Bayesian averaging over which few of many candidates explain a series: a collapsed Gibbs sampler, spike and slab."""

from functools import cache

import numpy as np

from setpoint.common.compiling import compiled
from setpoint.models.narx.structure import independence
from setpoint.models.narx.windows import persistence
from setpoint.models.transfer.drift import Drift, noise_factors

# The variances that a weight may have, beside a target of unit spread, and how likely each is.
VARIANCES, CHANCES = np.array([0.01, 0.1, 1.0, 10.0]), np.array([0.35, 0.35, 0.25, 0.05])
# Each chain's first time constant of the drift, in records, and the drift's largest share of the noise. A chain that
# begins with a slow drift wants more proof of a slow lag. Near a share of 1 only changes count, which is right if the
# model is, and brittle if not.
_CHAINS = ((0.1, 0.96), (1.0, 0.99), (1.0, 1.0))
_SWEEPS = (2, 2, 8)  # between two fits of the drift; the last ones are averaged
_FEWEST_TERMS, _MOST_TERMS, _URN = 4, 20, 4
Terms = dict[int, tuple[int, int]]  # for each slot in use: its candidate, and its place in `VARIANCES`


def average_weights(
    candidates: np.ndarray, log_prior: np.ndarray, y: np.ndarray, times: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The posterior mean of the weights on `candidates` (readings, inputs, shapes), and of the intercept."""
    table = np.column_stack([candidates.reshape(len(y), -1), y])
    weights, intercepts = zip(*(_chain(table, log_prior, times, *each, rng) for each in _CHAINS), strict=True)
    return np.mean(weights, axis=0).reshape(candidates.shape[1:]), float(np.mean(intercepts))


def _chain(
    table: np.ndarray,
    log_prior: np.ndarray,
    times: np.ndarray,
    first: float,
    most_drift: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The last column of `table` is the target."""
    inputs, factors = (table.shape[1] - 1) // len(log_prior), np.ones(len(table))
    slots = int(np.clip(min(3 * inputs + 2, len(table) // 8), _FEWEST_TERMS, _MOST_TERMS))
    drifts = [drift for drift in Drift.plausible(times) if drift.share <= most_drift]
    drift, variance, worth = Drift(first * max(np.ptp(times), 1), min(most_drift, 0.99)), 1.0, 0.5
    terms: Terms = {}
    for sweeps in _SWEEPS:
        sampler = Sampler(drift.whiten_centred(table, times, factors)[0], np.exp(log_prior), variance, worth)
        weights = np.mean([sampler.sweep(terms, slots, rng) for _ in range(sweeps)], axis=0)
        residual = table @ np.append(-weights, 1)
        factors = noise_factors(residual)
        drift, variance = _likeliest(drifts, table, terms, times, factors, variance)
        # One-step errors that still resemble their neighbours are worth fewer readings.
        errors, level = drift.whiten_centred(residual[:, None], times, factors)
        worth = independence(persistence(errors[:, 0]))
    return weights, float(level[0])


class Sampler:
    """On whitened rows, each of which is `worth` so many. The weights and the noise's size are integrated out."""

    def __init__(self, table: np.ndarray, of_shapes: np.ndarray, variance: float, worth: float) -> None:
        columns = np.ascontiguousarray(table.T)
        self.of_shapes, self.readings = of_shapes, worth * (len(table) - 1)
        self.penalties = variance / worth / VARIANCES
        self.sizes, self.with_y = np.einsum("ij,ij->i", columns, columns) + 1e-12, columns @ columns[-1]
        self.products = cache(lambda candidate: columns @ columns[candidate])

    def sweep(self, terms: Terms, slots: int, rng: np.random.Generator) -> np.ndarray:
        """Draws each slot anew, in place. Gives the weights of all candidates."""
        inputs, fresh = (len(self.sizes) - 1) // len(self.of_shapes), rng.choice(len(CHANCES), slots, p=CHANCES)
        for slot in range(slots):
            size = terms.pop(slot, (None, fresh[slot]))[1]
            chosen, products, penalties = self._normal_equations(terms)
            # Pólya's urn: an input that acts is likelier than the others to need a further term.
            counts = np.bincount(chosen // len(self.of_shapes), minlength=inputs)
            of_inputs = (counts + _URN / inputs) / (len(terms) + _URN)
            odds = np.outer(of_inputs * (len(terms) + 1) / (slots - len(terms)), self.of_shapes).ravel()
            sizes, with_y = _left_over(products, chosen, penalties, self.sizes, self.with_y)
            if (drawn := _draw(sizes, with_y, odds, self.penalties, size, self.readings, rng.random(2)))[0] < len(odds):
                terms[slot] = drawn
        chosen, products, penalties = self._normal_equations(terms)
        weights = np.linalg.solve(products[:, chosen] + np.diag(penalties), self.with_y[chosen])
        return np.bincount(chosen, weights, minlength=len(self.sizes) - 1)

    def _normal_equations(self, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        chosen, sizes = np.array(list(terms.values()), int).reshape(-1, 2).T.copy()
        products = np.array([self.products(each) for each in chosen.tolist()]).reshape(-1, len(self.sizes))
        return chosen, products, self.penalties[sizes] + 1e-10 * self.sizes[chosen]


@compiled(fastmath=True)
def _left_over(
    products: np.ndarray, chosen: np.ndarray, penalties: np.ndarray, sizes: np.ndarray, with_y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's squared length and its product with y, once the chosen ones are fitted. It spoils `products`."""
    sizes, with_y = sizes.copy(), with_y.copy()
    for term in range(len(chosen)):
        own = products[term]
        for earlier in range(term):
            other, share = products[earlier], products[earlier, chosen[term]]
            for column in range(len(own)):
                own[column] -= share * other[column]
        scale = (max(own[chosen[term]], 0.0) + penalties[term]) ** -0.5
        of_y = own[-1] * scale
        for column in range(len(own)):
            own[column] *= scale
            sizes[column] = max(sizes[column] - own[column] ** 2, 1e-12)
            with_y[column] -= own[column] * of_y
    return sizes, with_y


@compiled(fastmath=True)
def _draw(
    sizes: np.ndarray,
    with_y: np.ndarray,
    odds: np.ndarray,
    penalties: np.ndarray,
    size: int,
    readings: float,
    uniform: np.ndarray,
) -> tuple[int, int]:
    """A candidate given the variance, or one past the last for none; then the variance given that."""
    scores, of_variances = np.zeros(len(sizes)), np.empty(len(penalties))
    for candidate in range(len(odds)):
        scores[candidate] = _log_evidence(sizes[candidate], with_y[candidate], sizes[-1], penalties[size], readings)
    drawn = _pick(scores, np.append(odds, 1.0), uniform[0])
    for each, penalty in enumerate(penalties):
        of_variances[each] = _log_evidence(sizes[drawn], with_y[drawn], sizes[-1], penalty, readings)
    return drawn, _pick(of_variances, CHANCES, uniform[1])


@compiled(fastmath=True)
def _log_evidence(size: float, with_y: float, left: float, penalty: float, readings: float) -> float:
    """The log Bayes factor for one more term."""
    explained = min(with_y**2 / (left * (size + penalty)), 1 - 1e-9)
    return -(np.log(1 + size / penalty) + readings * np.log(1 - explained)) / 2


@compiled(fastmath=True)
def _pick(scores: np.ndarray, odds: np.ndarray, uniform: float) -> int:
    cumulative, best, total = np.empty(len(odds)), scores.max(), 0.0
    for place in range(len(odds)):
        total += odds[place] * np.exp(scores[place] - best) if scores[place] > best - 40 else 0.0
        cumulative[place] = total
    return int((cumulative[:-1] <= uniform * total).sum())


def _likeliest(
    drifts: list[Drift], table: np.ndarray, terms: Terms, times: np.ndarray, factors: np.ndarray, variance: float
) -> tuple[Drift, float]:
    """And the noise's whole variance, by the marginal likelihood of these terms."""
    series = np.column_stack([np.ones(len(table)), table[:, [*(each for each, _ in terms.values()), -1]]])
    precisions = 1 / VARIANCES[[-1, *(size for _, size in terms.values())]]
    whitened = [drift.whiten(series, times, factors) for drift in drifts]
    products, variances = np.array([errors.T @ errors for errors, _ in whitened]), np.full((len(drifts), 1), variance)
    own, with_y = products[:, :-1, :-1] * (1 + 1e-10 * np.eye(len(precisions))), products[:, :-1, -1:]
    for _ in range(2):  # the penalties depend on the variance that they help to find
        penalties = variances * precisions
        curvature = own + penalties[:, None] * np.eye(len(precisions))
        left = products[:, -1, -1:] - (with_y * np.linalg.solve(curvature, with_y)).sum(axis=1)
        variances = np.maximum(left, 1e-8) / len(table)
    evidence = np.log(penalties).sum(axis=1) - np.linalg.slogdet(curvature)[1] - len(table) * np.log(variances[:, 0])
    best = np.argmax(evidence - [log_determinant for _, log_determinant in whitened])
    return drifts[best], float(variances[best, 0])
