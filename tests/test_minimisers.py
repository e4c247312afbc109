import math

import numpy as np
import pytest

from setpoint.common.errors import InputError
from setpoint.evolution.ant_colony import AntColony
from setpoint.evolution.firefly import Firefly
from setpoint.evolution.genetic import Genetic
from setpoint.evolution.immune import Immune, adjusted_rate
from setpoint.evolution.minimise import Minimiser, minimise

SIZE, GENES, LOW, HIGH, GENERATIONS = 20, 6, -2.0, 3.0, 10
BOUNDS = np.full(GENES, LOW), np.full(GENES, HIGH)
METHODS = [Genetic(), Firefly(), Firefly(step="uniform"), Firefly(step="levy"), Immune(), Immune(False), AntColony()]
every_method = pytest.mark.parametrize("method", METHODS, ids=repr)
some_seeds = pytest.mark.parametrize("seed", range(3))


def bowl(x, ceilings=None):
    return ((np.asarray(x) - 1) ** 2).sum(axis=-1)


def run(method, loss=bowl, generations=100, **options):
    return minimise(method, loss, BOUNDS, SIZE, generations, np.random.default_rng(0), **options)


def third_step(method, seed, loss=bowl):
    """The state before it, a generator that repeats its draws, the candidates that it scored, and the state after."""
    scored, rng, twin = [], np.random.default_rng(seed), np.random.default_rng()
    search = Minimiser(method, lambda x, _: scored.append(x.copy()) or loss(x), BOUNDS, SIZE, GENERATIONS, rng)
    search.step()
    search.step()
    before, twin.bit_generator.state = search.state, rng.bit_generator.state
    search.step()
    return before, twin, scored[-1], search.state


REMAINING = 1 - 2 / GENERATIONS


def spin(weights, chance):
    return next(k for k in range(len(weights)) if sum(weights[: k + 1]) > chance * sum(weights))


def mutate(children, places, reach, rng):
    before = np.array(children)
    for (row, gene), side, u in zip(places, rng.random(len(places)), rng.random(len(places)), strict=True):
        children[row][gene] = before[row, gene] + u * ((LOW if side < 0.5 else HIGH) - before[row, gene]) * reach


@some_seeds
def test_a_genetic_step_follows_the_equations(seed):
    before, rng, scored, after = third_step(Genetic(), seed)
    x, half = before.members.x, SIZE // 2
    fitness = [1 / (bowl(member) / 2) for member in x]
    best, mean = max(fitness), sum(fitness) / SIZE
    rates = [0.5 * (best - f) / (best - mean) if f >= mean else 0.5 for f in fitness]
    pressure, count = min(best / mean, 2), max(sum(rate <= 0.45 for rate in rates), 2)
    weights = [2 - pressure + 2 * (pressure - 1) * (pos - 1) / (count - 1) for pos in range(count, 0, -1)]
    parents = [spin(weights, chance) for chance in rng.random(SIZE)]

    children = [x[parent].copy() for parent in parents]
    by_gene, by_pair = rng.random((half, GENES)), rng.random(half)
    crossed = [(i, k) for i in range(half) for k in range(GENES) if by_gene[i, k] < 0.5 and by_pair[i] < 0.9]
    for (i, k), u, swap in zip(crossed, rng.random(len(crossed)), rng.random(len(crossed)), strict=True):
        spread = (2 * u if u <= 0.5 else 1 / (2 * (1 - u))) ** (1 / 3)
        p, q = children[i][k], children[half + i][k]
        pair = ((1 + spread) * p + (1 - spread) * q) / 2, ((1 - spread) * p + (1 + spread) * q) / 2
        children[i][k], children[half + i][k] = np.clip(pair[::-1] if swap < 0.5 else pair, LOW, HIGH)
    mutants = [i for i in range(SIZE) for _ in range(2) if rng.random() < rates[parents[i]]]
    mutate(children, list(zip(mutants, rng.integers(GENES, size=len(mutants)), strict=True)), REMAINING**2, rng)

    np.testing.assert_allclose(scored, children)
    viable = [child for child in children if bowl(child) <= bowl(x[count])]
    np.testing.assert_allclose(bowl(after.members.x), sorted(bowl([*x, *viable]))[:SIZE])


@pytest.mark.parametrize("step", ["gaussian", "uniform", "levy"])
@pytest.mark.parametrize(
    "loss", [bowl, lambda x: np.round(bowl(x) / 3), lambda x: 0 * bowl(x)], ids=["", "ties", "flat"]
)
def test_a_firefly_step_follows_the_equations(step, loss):
    before, rng, scored, after = third_step(Firefly(0.2, 0.4, 0.7, step), 0, loss)
    x, unit = before.members.x, math.sqrt(np.random.default_rng(0).uniform(LOW, HIGH, (SIZE, GENES)).var(axis=0).mean())
    noise = rng.random(x.shape) - 0.5 if step == "uniform" else rng.standard_normal(x.shape)
    if step == "levy":
        sigma = (math.gamma(2.5) * math.sin(0.75 * math.pi) / (math.gamma(1.25) * 1.5 * 2**0.25)) ** (1 / 1.5)
        noise *= sigma / abs(rng.standard_normal(x.shape)) ** (1 / 1.5)
    moved = []
    for i, position in enumerate(x):
        for other in x[::-1]:
            if loss(other) < loss(x[i]):
                squared = sum((other - position) ** 2) / unit**2 / GENES
                position = position + 0.4 * math.exp(-0.7 * squared) * (other - position)
        moved.append(np.clip(position + 0.2 * REMAINING * unit * noise[i], LOW, HIGH))
    np.testing.assert_allclose(scored, moved, atol=1e-5)
    np.testing.assert_allclose(after.members.x, sorted(moved, key=loss), atol=1e-5)


@some_seeds
def test_an_ant_colony_step_follows_the_equations(seed):
    before, rng, scored, after = third_step(AntColony(0.2, 0.85), seed)
    x, width = before.x, 0.2 * SIZE
    weights = [math.exp(-(rank**2) / (2 * width**2)) / (width * math.sqrt(2 * math.pi)) for rank in range(SIZE)]
    ants = []
    for guide in [x[spin(weights, chance)] for chance in rng.random(SIZE)]:
        deviations = [0.85 * sum(abs(other[k] - guide[k]) for other in x) / (SIZE - 1) for k in range(GENES)]
        ants.append(np.clip([guide[k] + deviations[k] * rng.standard_normal() for k in range(GENES)], LOW, HIGH))
    np.testing.assert_allclose(scored, ants)
    np.testing.assert_allclose(after.x, sorted([*x, *ants], key=bowl)[:SIZE])


def mamdani(rate, low, high, spread):
    def member(value, label):
        return max(0, 1 - abs(4 * value - label))

    level, labels, changes = 2 * (rate - low) / (high - low) - 1, range(-4, 5), np.linspace(-1, 1, 81)
    rules = [
        (min(member(2 * spread - 1, a), member(level, b)), min(max(-a - b, -4), 4)) for a in labels for b in labels
    ]
    outline = [max(min(strength, member(change, label)) for strength, label in rules) for change in changes]
    return min(max(rate + (high - low) / 4 * np.average(changes, weights=outline), low), high)


@some_seeds
def test_an_immune_step_follows_the_equations(seed):
    before, rng, scored, after = third_step(Immune(), seed)
    x = before.members.x
    radius = 0.3 * np.median([math.dist(member, x[0]) for member in x])
    concentrations = [sum(math.dist(member, other) <= radius for other in x) / SIZE for member in x]
    pool = []
    for member in x:
        if len(pool) < 8 and all(math.dist(member, other) > radius for other in pool):
            pool.append(member)
    r = rng.uniform(0.01, 0.3)
    weights = [r * (1 - r) ** i / concentrations[i] for i in range(SIZE)]
    parents = [x[spin(weights, chance)] for chance in rng.random(12)]

    children = [parent.copy() for parent in parents]
    for i, (b, chance) in enumerate(zip(rng.random(6), rng.random(6), strict=True)):
        for own, mate in ((i, 6 + i), (6 + i, i)) if chance < before.crossover_rate else ():
            children[own] = (0.5 + b) * parents[own] + (0.5 - b) * parents[mate]
            if min(children[own]) < LOW or max(children[own]) > HIGH:
                children[own] = (0.5 + b / 2) * parents[own] + (0.5 - b / 2) * parents[mate]
    places = [(i, k) for i in range(12) for k in range(GENES) if rng.random() < before.mutation_rate]
    mutate(children, places, REMAINING**2, rng)
    children += [np.clip(x[0] + 0.5 * (x[a] - x[b]), LOW, HIGH) for a, b in rng.integers(18, size=(2, 6)).T]
    fresh = list(rng.uniform(LOW, HIGH, (2, GENES)))

    np.testing.assert_allclose(scored, children + fresh)
    losses = sorted(bowl(pool + sorted(children, key=bowl)[: 18 - len(pool)] + fresh))
    np.testing.assert_allclose(bowl(after.members.x), losses)
    spread = (losses[10] - losses[0]) / (losses[10] + losses[0])
    assert after.crossover_rate == pytest.approx(mamdani(before.crossover_rate, 0.7, 1, spread))
    assert after.mutation_rate == pytest.approx(mamdani(before.mutation_rate, 0.001, 0.05, spread))


def test_fuzzy_rates_rise_as_the_population_grows_alike_and_fixed_rates_stay():
    assert adjusted_rate(0.85, (0.7, 1), spread=0) > 0.85 > adjusted_rate(0.85, (0.7, 1), spread=1)
    *_, after = third_step(Immune(fuzzy=False), 0)
    assert (after.crossover_rate, after.mutation_rate) == pytest.approx((0.85, 0.0255))


def test_the_genetic_exponent_halves_on_a_stall():
    before, *_, after = third_step(Genetic(stall=3), 0, lambda x: 0 * bowl(x))
    assert after.exponent == before.exponent / 2


@every_method
def test_it_returns_the_best_of_all_that_it_tried_within_the_bounds(method):
    tried = []
    found = run(method, lambda x, _: tried.extend(x.copy()) or bowl(x))
    assert found.loss == bowl(found.x) == min(bowl(tried)) == found.curve[-1] < 0.05
    assert len(found.curve) == 100 and (np.diff(found.curve) <= 0).all()
    assert found.evaluations == len(tried) == 101 * SIZE
    assert np.min(tried) >= LOW and np.max(tried) <= HIGH


@every_method
def test_dropping_early_changes_nothing(method):
    dropped = run(method, lambda x, ceilings: np.where(bowl(x) > ceilings, np.inf, bowl(x)))
    np.testing.assert_array_equal(dropped.curve, run(method).curve)


@pytest.mark.parametrize("method", [Genetic(), AntColony()], ids=repr)
def test_ceilings_let_some_candidates_be_dropped(method):
    over = []
    run(method, lambda x, ceilings: over.extend(bowl(x) > ceilings) or bowl(x))
    assert np.mean(over) > 0.1


@every_method
@pytest.mark.filterwarnings("error")
def test_failed_and_negative_losses_do_no_harm(method):
    assert -5 <= run(method, lambda x, _: np.where(x[:, 0] < 0, np.nan, bowl(x) - 5)).loss < -4.5
    assert run(method, lambda x, _: np.full(len(x), -np.inf), generations=3).loss == np.inf


@every_method
@pytest.mark.filterwarnings("error")
def test_a_start_at_the_optimum_is_kept_until_patience_ends(method):
    found = run(method, initial=np.ones((SIZE, GENES)), patience=7)
    assert (found.loss, len(found.curve)) == (0, 7)


@every_method
@pytest.mark.parametrize("population", [4, 5])
def test_a_tiny_population_and_a_fixed_variable(method, population):
    found = minimise(method, bowl, [(0, 2), (3, 3)], population, 30, np.random.default_rng(0))
    assert found.x[1] == 3 and found.loss < 4.1


@pytest.mark.parametrize(
    "wrong",
    [{"bounds": [(1, 0)]}, {"bounds": [0, 1]}, {"population": 3}, {"initial": [[0.0]]}, {"loss": lambda x, _: 0.0}],
)
def test_a_wrong_argument_is_named(wrong):
    arguments = {"loss": bowl, "bounds": BOUNDS, "population": SIZE, "generations": 1} | wrong
    with pytest.raises(InputError, match=next(iter(wrong))):
        minimise(Genetic(), rng=np.random.default_rng(0), **arguments)
