"""A family of made-up reaction screens, on which the design of `suggest` is chosen."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

_LEVELS, _COMBINATIONS = [3, 3, 4, 4, 5, 6, 8, 12, 16, 22, 30], (500, 4000)
_TRAITS, _DESCRIPTORS = 4, 60


def simulated_screen(seed: int) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Every combination with its yield, and for each category a table of descriptors, which may say little."""
    rng, sizes = np.random.default_rng([seed, 16]), []
    while not _COMBINATIONS[0] <= np.prod(sizes) <= _COMBINATIONS[1]:
        categories = rng.integers(2, 6)
        sizes = [*rng.choice(_LEVELS, categories), *rng.integers(3, 6, rng.integers(3))]
    codes = np.indices(sizes).reshape(len(sizes), -1)
    traits = [rng.normal(size=(size, _TRAITS)) for size in sizes]
    explained, importance = rng.uniform(0, 0.9), rng.lognormal(0, rng.uniform(0.3, 1), len(sizes))

    def effect(factor: int) -> np.ndarray:
        if factor < categories:
            smooth = np.sin(traits[factor] @ rng.normal(0, 0.5, _TRAITS) + rng.uniform(0, 6))
            values = np.sqrt(explained) * _standard(smooth) + np.sqrt(1 - explained) * rng.normal(size=sizes[factor])
        else:
            values = -((np.linspace(0, 1, sizes[factor]) - rng.uniform(-0.3, 1.3)) ** 2)
        return importance[factor] * _standard(values)[codes[factor]]

    mains = [effect(factor) for factor in range(len(sizes))]
    pairs = sum(effect(a) * effect(b) for a, b in combinations(range(len(sizes)), 2) for _ in range(2))
    rest = rng.uniform(0.1, 0.8) * _standard(pairs) + rng.uniform(0.05, 0.3) * rng.normal(size=codes.shape[1])
    score = _standard(_standard(sum(mains)) + rest)
    shape = rng.integers(3)
    if shape == 0:  # saturating at both ends
        share = expit(rng.uniform(1, 2.5) * score + rng.uniform(-3, 0.5))
    elif shape == 1:  # straight, and cut off at both ends
        share = np.clip(rng.uniform(0.05, 0.5) + rng.uniform(0.15, 0.35) * score, 0, 1)
    else:  # any one factor can spoil the reaction
        share = np.prod([expit(1 + 2 * main / importance.max()) for main in mains], axis=0) * expit(1 + 2 * rest)
        share /= share.max()
    for factor in range(categories):
        dead = rng.permutation(sizes[factor]) < rng.choice([0, 0, 0.2, 0.4]) * (sizes[factor] - 1)
        share = share * np.where(dead, rng.uniform(0, 0.1), 1)[codes[factor]]
    noise = rng.uniform(1, 5) * np.sqrt(share / share.max() + 0.01) * rng.normal(size=len(share))
    screen, descriptors = {}, {}
    for factor, code in enumerate(codes):
        name = "ABCDEFG"[factor]
        levels = np.array([f"{name}{level}" for level in range(sizes[factor])])
        screen[name] = levels[code] if factor < categories else 20.0 + 10 * code
        if factor < categories:
            known = np.hstack([traits[factor], rng.normal(size=(len(levels), _TRAITS))])
            mixed = known @ (rng.normal(size=(2 * _TRAITS, _DESCRIPTORS)) * rng.lognormal(0, 0.5, (2 * _TRAITS, 1)))
            descriptors[name] = pd.DataFrame(mixed + rng.normal(size=mixed.shape)).add_prefix("d").assign(level=levels)
    yields = np.clip(rng.uniform(80, 110) * share / share.max() + noise, 0, 100).round(2)
    return pd.DataFrame(screen | {"yield": yields}), descriptors


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
