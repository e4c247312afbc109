"""Filling, scaling and 0/1 columns."""

import numpy as np

from setpoint.predictor.encoding import REACH, AsinhTransform, Encoder, Scale, most_likely
from setpoint.predictor.onnx.graph import Tensor


def width(encoder: Encoder) -> int:
    return max(len(encoder.numeric) + len(encoder.level_column), 1) if encoder.axes is None else encoder.axes.shape[1]


def encode(encoder: Encoder, x: Tensor) -> Tensor:
    parts = [_numbers(encoder, x)] if len(encoder.numeric) else []
    for column in np.unique(encoder.level_column):
        own = encoder.level_column == column
        flags = x[:, column : column + 1] == encoder.level_code[own]
        parts.append(np.where(flags.any(axis=1, keepdims=True), flags, encoder.level_share[own]))
    features = np.hstack(parts) if parts else np.zeros_like(x[:, :1])
    return features if encoder.axes is None else features @ encoder.axes


def unscale(scale: Scale, values: Tensor) -> Tensor:
    values = values * scale.spread + scale.centre
    if not scale.warp:
        return values
    warped, origin, knee = _for_every_column(scale.warp, len(scale.centre))
    return np.where(warped, origin + knee * np.sinh(np.clip(values, -50, 50)), values)


def level_off(values: Tensor, seen: np.ndarray) -> Tensor:
    inside, reach = np.clip(values, *seen), REACH * (seen[1] - seen[0]) + 1e-300
    return inside + reach * np.tanh((values - inside) / reach)


def _numbers(encoder: Encoder, x: Tensor) -> Tensor:
    numbers, scale = x[:, encoder.numeric], encoder.scale
    known = np.isfinite(numbers)
    numbers = np.where(known, numbers, encoder.fill)
    if scale.warp:
        warped, origin, knee = _for_every_column(scale.warp, len(scale.centre))
        numbers = np.where(warped, np.arcsinh((numbers - origin) / knee), numbers)
    numbers = (numbers - scale.centre) / scale.spread
    if encoder.seen is not None:
        numbers = level_off(numbers, encoder.seen)
    if encoder.imputer:
        return np.where(known, numbers, encoder.imputer.signals(np.hstack([numbers, known]))[-1])
    if (precision := encoder.precision) is not None:
        return x.graph.when(~known, lambda: most_likely(numbers, ~known, precision), numbers)
    return numbers


def _for_every_column(warp: AsinhTransform, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    warped, origin, knee = np.zeros(columns, bool), np.zeros(columns), np.ones(columns)
    warped[warp.columns], origin[warp.columns], knee[warp.columns] = True, warp.origin, warp.knee
    return warped, origin, knee
