"""The members and their weighted average. Without a stream, each row stands for its own steady state."""

from typing import Any

import numpy as np

from setpoint.predictor.blend import CONSENSUS_ROUNDS, Blend, Member
from setpoint.predictor.cores.gated import Gated
from setpoint.predictor.cores.narx import Narx
from setpoint.predictor.onnx import cores, gated, narx
from setpoint.predictor.onnx.encoding import encode, level_off, unscale, width
from setpoint.predictor.onnx.graph import Tensor
from setpoint.predictor.onnx.stream import Stream

_RECURRENT: dict[type, Any] = {Narx: narx, Gated: gated}


def predict(blend: Blend, x: Tensor, stream: Stream | None = None, carried: Tensor = None) -> tuple[Tensor, Tensor]:
    """The expected values and the members' spread. `carried` is `x` with missing readings carried forward."""
    encoded: dict[tuple[bytes, bool], Tensor] = {}
    predictions = []
    for member in blend.members:
        in_time = bool(stream and member.dynamic)
        if (key := (member.encoder.fingerprint, in_time)) not in encoded:
            encoded[key] = encode(member.encoder, carried if in_time else x)
        scaled = _follow(member, encoded[key], stream) if stream and in_time else _steady(member, encoded[key])
        values = unscale(member.target_scale, scaled)
        predictions.append(values if member.seen is None else level_off(values, member.seen))
    each = np.stack(predictions)
    mean = _average(blend, each)
    for _ in range(CONSENSUS_ROUNDS if blend.dissent is not None else 0):
        trust = 1 / (1 + ((each - mean) / blend.dissent) ** 2)
        mean = _average(blend, each * trust) / _average(blend, trust)
    return mean, np.sqrt(_average(blend, (each - mean) ** 2))


def _average(blend: Blend, each: Tensor) -> Tensor:
    weights = blend.weights[:, None]
    weight = (weights * ~np.isnan(each)).sum(axis=0)
    return (weights * np.nan_to_num(each)).sum(axis=0) / np.where(weight > 0.7, weight, np.nan)


def _steady(member: Member, z: Tensor) -> Tensor:
    if member.season:
        z = np.hstack([z, np.zeros_like(z[:, :1]) + np.zeros(member.season.profile.shape[1])])
    z = member.history.steady(z) if member.history else z
    if recurrent := _RECURRENT.get(type(member.core)):
        return recurrent.steady(member.core, z)
    return cores.predict(member.core, z)


def _follow(member: Member, z: Tensor, stream: Stream) -> Tensor:
    features = width(member.encoder)
    if season := member.season:
        phases, seconds = len(season.profile), np.nan_to_num(stream.seconds).reshape(1)
        phase = np.floor(seconds % season.period / season.period * phases + 1e-6) % phases
        z, features = np.hstack([z, z.graph.number(season.profile)[phase]]), features + season.profile.shape[1]
    if history := member.history:
        z, features = stream.remember(history, z, features), len(history.lags)
    if recurrent := _RECURRENT.get(type(member.core)):
        return recurrent.step(member.core, z, features, stream)
    return cores.predict(member.core, z)
