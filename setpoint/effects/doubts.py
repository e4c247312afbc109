"""Why a decision's effect cannot be told, and the step test that would settle it, in the user's words."""

from collections.abc import Iterator

import numpy as np

from setpoint.common.errors import Finding
from setpoint.common.thresholds import HELD_OUT_MAX_MISS
from setpoint.common.wording import count, duration, quoted
from setpoint.effects.consequences import CausalRoles
from setpoint.effects.disturbance import rows_since_a_reading
from setpoint.effects.plant import PlantModel, Unknown
from setpoint.effects.question import Question
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.training.declared_gains import describe_gain

_REASONS = {
    "closed loop": "it answered '{target}' within a row, as a controller does, and its own moves show no later effect",
    "contradicted": "its gain on '{target}' is declared {declared}, but its moves show the opposite",
    "unclear": "its moves are too few or too small to show what it does to '{target}'",
}


def time_span(rows: float, record: Record) -> str:
    return duration(rows * record.step) if record.step else count(round(rows * record.stride), "row")


def unknown_from_moves(plant: PlantModel, question: Question) -> Iterator[Unknown]:
    for target, own in zip(plant.targets, plant.effects, strict=True):
        for column, effect in own.decisions.items():
            name = plant.columns.sources[column]
            if effect.doubt:
                declared = "positive" if question.signs.get((name, target), 0) > 0 else "negative"
                yield Unknown(
                    name, target, effect.doubt, _REASONS[effect.doubt].format(target=target, declared=declared)
                )


def unknown_from_declared_gains(predictor: Predictor, question: Question) -> Iterator[Unknown]:
    """A sign that the data do not show is imposed by levelling the effect, which would make a move look free."""
    for gain in predictor.gains:
        name, target = predictor.columns.sources[gain.column], predictor.targets[gain.target]
        said = describe_gain(predictor, gain)
        if gain.verdict == "contradicted" or (gain.verdict == "silent" and target in question.limited):
            verdict = "contradicted" if gain.verdict == "contradicted" else "assumed"
            yield Unknown(name, target, verdict, f"{said[0].lower()}{said[1:-1]}")


def unknown_from_roles(roles: CausalRoles, names: tuple[str, ...], question: Question) -> Iterator[Unknown]:
    for target in question.targets or ("",):
        for valve, set_point in roles.valves.items():
            reason = (
                f"it follows '{names[set_point]}' as a controller's output follows its set point. Make that the "
                "decision; or, if it is a condition, give it a value under optimize.fixed"
            )
            yield Unknown(names[valve], target, "controlled", reason)
        for decision, other in roles.undecided.items():
            reason = (
                f"'{names[other]}' moves with it and hides its effect, and the data cannot tell which leads. "
                "If that is a consequence, leave it out of data.inputs; if it is a condition, give it a value "
                "under optimize.fixed"
            )
            yield Unknown(names[decision], target, "hidden", reason)


def consequence_findings(roles: CausalRoles, names: tuple[str, ...], question: Question) -> Iterator[Finding]:
    """Leaving out what clearly follows is routine, unless the study takes it to be a decision."""
    for column, decision in roles.follows.items():
        name, leader = names[column], names[decision]
        if name in question.decisions:
            message = f"'{name}' follows '{leader}', so it is not set: it is predicted, and kept within its bounds."
            yield Finding("consequence", message)
        elif column in roles.assumed:
            message = (
                f"'{name}' moves with '{leader}', and is taken to follow it; the data cannot show which leads. "
                "If it is a condition, give it a value under optimize.fixed, and the advice will differ."
            )
            yield Finding("consequence", message)


def held_out_findings(plant: PlantModel, question: Question) -> Iterator[Finding]:
    for target, own in zip(plant.targets, plant.effects, strict=True):
        is_claimed = target in question.targets and any(each.has_path for each in own.decisions.values())
        if is_claimed and abs(own.held_out.slope - 1) > HELD_OUT_MAX_MISS:
            message = (
                f"In stretches of the log that were left out, moves did {own.held_out.slope:.0%} of what was foretold "
                f"for '{target}'. The intervals allow for that; try a small step first."
            )
            yield Finding("moves_not_foretold", message)


def stale_findings(plant: PlantModel, question: Question) -> Iterator[Finding]:
    for target, y in zip(plant.targets, plant.record.y.T, strict=True):
        usual = 3 * len(y) / max(np.isfinite(y).sum(), 1)
        if (
            plant.horizon
            and target in question.targets
            and (age := rows_since_a_reading(y)) > max(plant.horizon, usual)
        ):
            message = f"'{target}' has no reading in the last {time_span(age, plant.record)}, so its level is that old."
            yield Finding("old_picture", message)


def step_test(plant: PlantModel, columns: list[int]) -> str:
    """By each decision's standard deviation: a move that the plant is used to."""
    names = quoted(plant.columns.sources[column] for column in columns)
    steps = [float(f"{np.nanstd(plant.sample.raw[:, column]):.2g}") for column in columns]
    size = (
        f" by about {steps[0]:g}" if len(steps) == 1 and steps[0] and not plant.columns.text_sources[columns[0]] else ""
    )
    hold = f"for {time_span(plant.horizon, plant.record)}" if plant.horizon else "until the plant has settled"
    return (
        f"To settle it, put {names} in manual and step it up and down{size}, five times each way, at times fixed "
        f"beforehand. Hold each step {hold}, and run again with those rows."
    ) + " `setpoint trial` writes such a plan." * bool(plant.horizon)
