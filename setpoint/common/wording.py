"""Numbers and lists as a person would write them."""

from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np


def number(value: object) -> str:
    """Four significant digits, with no exponent at the sizes that engineers read."""
    if not isinstance(value, int | float | np.number):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e9 else f"{value:.4g}"


def exact(value: object) -> str:
    """For a bound or a setting, which must not be rounded again."""
    return f"{value:.12g}" if isinstance(value, int | float | np.number) else str(value)


def beside_limits(value: float, limits: Collection[float]) -> str:
    """As `number`, with more digits if it would else pass a limit."""
    texts = chain([number(value)], (f"{value:.{digits}g}" for digits in range(5, 13)))
    return next((text for text in texts if all((float(text) - at) * (value - at) >= 0 for at in limits)), number(value))


def quoted(names: Iterable[object], most: int = 8) -> str:
    items = [f"'{name}'" for name in names]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits this length of time, and its size in seconds."""
    units = (("days", 86400), ("h", 3600), ("min", 60))
    return next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))


def duration(seconds: float) -> str:
    unit, size = time_unit(seconds)
    return f"{number(round(seconds / size, 1))} {unit}"


def assignments(values: Iterable[tuple[object, object]]) -> str:
    return ", ".join(f"{name} = {number(value)}" for name, value in values)
