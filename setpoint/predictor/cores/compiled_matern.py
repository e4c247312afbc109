"""Matérn covariances in one compiled pass, for tables that are worth loading numba for."""

from math import factorial
from typing import Any

import numpy as np

from setpoint.common.compiling import compiled, shared

_TAYLOR = tuple(1 / factorial(power) for power in range(12, -1, -1))  # of exp; to 2e-16 within log(2) / 2 of zero
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has bits to spare, as in fdlibm
_ROUNDER = 1.5 * 2.0**52  # added to a number, it leaves the nearest whole one in the lowest bits
_FARTHEST = 700.0  # where exp(-distance) is still a normal number


@shared
def _exp(z: Any) -> Any:
    """Cody and Waite's reduction and a polynomial. Unlike the C library's, it compiles to vector instructions."""
    rounded = z * (1 / np.log(2)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest, series = z - twos * _LOG_2_HIGH - twos * _LOG_2_LOW, 0.0
    for power in range(len(_TAYLOR)):
        series = series * rest + _TAYLOR[power]
    return series * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@shared
def _distance(squared: Any) -> Any:
    distance = np.sqrt(0.0 if squared < 0 else squared)
    return _FARTHEST if distance > _FARTHEST else distance


@compiled(error_model="numpy", fastmath={"contract"})
def to_matern(products: np.ndarray, row_squares: np.ndarray, centre_squares: np.ndarray) -> None:
    """Turns the rows' products with the centres into covariances, in place."""
    for row in range(len(products)):
        own, square = products[row], row_squares[row]
        for centre in range(len(own)):
            distance = _distance(square + centre_squares[centre] - 2 * own[centre])
            own[centre] = (1 + distance * (1 + distance * (1 / 3))) * _exp(-distance)


@compiled(error_model="numpy", fastmath={"contract"})
def matern_slopes(products: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """From the rows' products with each other: twice each covariance's derivative by its squared distance."""
    slopes = np.empty_like(products)
    for row in range(len(products)):
        own, out, square = products[row], slopes[row], squares[row]
        for other in range(len(own)):
            distance = _distance(square + squares[other] - 2 * own[other])
            out[other] = (1 + distance) * _exp(-distance) * (-1 / 3)
    return slopes
