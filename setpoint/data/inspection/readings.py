"""Which cells are real readings of a running plant."""

from collections.abc import Callable

import numpy as np

from setpoint.data.detectors import lab_values, sensors
from setpoint.data.detectors.shutdowns import shutdowns
from setpoint.data.detectors.signals import has_few_levels, is_log, stretches
from setpoint.data.inspection.record import Inspection, subject
from setpoint.wording import count

Masks = dict[str, np.ndarray]


def blank_impossible(found: Inspection) -> None:
    ranges = found.roles.ranges
    columns = found.numeric(dict.fromkeys([*found.sources, *found.roles.targets, *ranges]))
    masks = {
        name: mask
        for name, values in columns.items()
        if (mask := sensors.impossible(values, *ranges.get(name, (None, None)))).any()
    }
    for seen, declared in (("outside the declared range", True), ("infinite", False)):
        chosen = {name: mask for name, mask in masks.items() if (name in ranges) == declared}
        found.note_cells("impossible_values", chosen, seen, "those cells count as missing")
    found.blank(masks, "impossible value of the target")


def inspect_readings(found: Inspection, excluded: np.ndarray) -> None:
    running = ~(_remove_shutdowns(found) | excluded)
    targets = found.roles.targets

    def while_running(names: list[str] | tuple[str, ...], detect: Callable[[np.ndarray], np.ndarray | bool]) -> Masks:
        masks = {}
        for name, values in found.numeric(names).items():
            if np.any(flagged := detect(values[rows])):
                masks[name] = np.zeros(len(running), bool)
                masks[name][rows] = flagged
        return masks

    rows = slice(None) if running.all() else running
    # Among experiments the inputs are set, not sensed, and a series of runs may well give no yield at all.
    logged = found.ordered or is_log(found.numeric(found.sources).values())
    frozen = while_running(found.sources, sensors.frozen if logged else sensors.stuck_off_scale)
    frozen |= while_running(targets, lambda values: sensors.frozen(values, may_rest_at_ends=not logged))
    found.note_cells("frozen_sensor", frozen, "frozen at one reading", "those cells count as missing")
    found.blank(frozen, "the target's sensor is frozen")

    # One result for each group, or straight lines across a grid of a few levels, are the table's design.
    inputs = [values[rows] for values in found.numeric(found.sources).values()]
    if found.ordered or (not found.roles.group and not all(map(has_few_levels, inputs))):
        seconds = None if found.seconds is None else found.seconds[rows]
        _blank_filling(found, "held", while_running(targets, lambda values: lab_values.held(values, inputs)))
        lines = while_running(targets, lambda values: lab_values.interpolated(values, inputs, seconds))
        _blank_filling(found, "interpolated", lines)

    saturated = while_running([*found.sources, *targets] if logged else targets, sensors.saturated)
    done = "they are kept, though the true value may lie beyond"
    found.note_cells("saturated_sensor", saturated, "pinned at the highest or lowest reading", done)


def _remove_shutdowns(found: Inspection) -> np.ndarray:
    inputs, targets = (list(found.numeric(names).values()) for names in (found.sources, found.roles.targets))
    stopped = shutdowns(inputs, targets, found.ordered)
    if (new := stopped & found.remaining).any():
        message = (
            f"The plant stands still in {count(len(stretches(new)), 'period')}, with flows at zero and other tags "
            f"idle, for {found.counted(new)}; they are left out."
        )
        found.note("shutdown", message, new)
        found.removed["shutdown"] = new
    return stopped


def _blank_filling(found: Inspection, how: str, masks: Masks) -> None:
    if not masks:
        return
    found.blank(masks, f"the target is {how}, not measured")
    samples = [int(np.isfinite(values).sum()) for values in found.numeric(masks).values()]
    real = f"{min(samples):,} to {max(samples):,}" if min(samples) < max(samples) else f"{samples[0]:,}"
    rows = found.union(masks.values())
    message = (
        f"{subject(list(masks))} {how} between samples in {found.counted(rows)}; only the {real} real samples count."
    )
    found.note(f"{how}_target", message, rows)
