"""A profile as a commented study file."""

import math
import re
import textwrap
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import pandas as pd
import yaml

from setpoint.commands.init.input_kinds import NO_SIGN, SET_POINT, Guess, Kind, guess_kinds
from setpoint.commands.init.profile import Profile
from setpoint.common.wording import count, number
from setpoint.data import name_hints
from setpoint.decision.problem.spec import RESERVED
from setpoint.effects.tags import control_loops
from setpoint.study.data import CAPTIONS

WIDTH = 110
MOST_DECISIONS = 8
HEADINGS: dict[Kind, str] = {
    "decision": "Likely decisions: you set them.",
    "condition": "Likely conditions: you are given them.",
    "consequence": "Likely consequences: they follow from others. They help to predict, and may stay: advice lets "
    "them follow the decisions.",
}


def study_text(profile: Profile, sections: dict[str, Any]) -> str:
    """`sections` holds what the user has set outside `data`."""
    kinds = guess_kinds(profile.inputs.join(_controlled_targets(profile)), profile.units, profile.ordered)
    lines = [
        *_comment(f"A first study, from {count(profile.rows, 'row')}. It runs as it is; do read the guesses in it."),
        *(f"{key}: {_yaml(value)}" for key, value in sections.items()),
        "data:",
        *_settings(profile),
        *_inputs(profile, kinds),
        *_captions(profile),
        *_hints(profile),
    ]
    if profile.notes:
        lines += ["", "# Found in the table:"]
        lines += [line for note in profile.notes for line in _comment(note, bullet=True)]
    if "optimize" not in sections:
        lines += _optimize(profile, kinds)
    return "\n".join(lines) + "\n"


def _controlled_targets(profile: Profile) -> pd.DataFrame:
    """A loop is known by its measurement, which may be a target."""
    tags = profile.inputs.select_dtypes("number").join(profile.targets)
    loops = control_loops(tags.to_numpy(float)) if profile.ordered else []
    return profile.targets.filter([tags.columns[loop.measurement] for loop in loops])


def _settings(profile: Profile) -> Iterator[str]:
    for key, value in profile.settings.items():
        if key in profile.reasons:
            yield from _comment(f"A guess: {profile.reasons[key]}.", "  ")
        if key not in ("inputs", *CAPTIONS):
            yield from _entry(key, value)


def _entry(key: str, value: Any) -> Iterator[str]:
    if len(line := f"  {key}: {_yaml(value)}") <= WIDTH or not isinstance(value, list):
        yield line
        return
    yield f"  {key}: ["
    line = "   "
    for item in map(_yaml, value):
        if line.strip() and len(line) + len(item) > WIDTH:
            yield line
            line = "   "
        line += f" {item},"
    yield from (line, "  ]")


def _inputs(profile: Profile, kinds: dict[str, Guess]) -> Iterator[str]:
    inputs = profile.settings["inputs"]
    yield "  # The sorting is a guess, from behaviour, names and units. It has no effect on the run."
    yield "  inputs:"
    width = min(max(len(_yaml(name)) for name in inputs), 40)
    for kind, heading in HEADINGS.items():
        if names := [name for name in inputs if name in kinds and kinds[name][0] == kind]:
            yield from _comment(heading, "    ")
        for name in names:
            about = f"{_extent(profile.inputs[name])} {profile.units.get(name, '')}".strip()
            about = ", ".join(filter(None, [profile.descriptions.get(name), about]))
            yield f"    - {_yaml(name):{width}}  # {_one_line(about)}; {kinds[name][1]}"
    yield from (f"    - {_yaml(name)}" for name in inputs if name not in kinds)
    if profile.left_out:
        yield "  # Left out:"
    for name, reason in profile.left_out.items():
        yield from _comment(f"{_yaml(name)}: {reason}", "  ", bullet=True)


def _captions(profile: Profile) -> Iterator[str]:
    target = _yaml(profile.settings["targets"][0])
    for key, about, example in (("labels", "Plain names", "its plain name"), ("units", "Units", "its unit")):
        yield f"  # {about} to show in results. They change nothing that is computed."
        yield f"  {key}:" if profile.settings[key] else f"  # {key}: {{{target}: {example}}}"
        yield from (f"    {_yaml(name)}: {_yaml(text)}" for name, text in profile.settings[key].items())


def _hints(profile: Profile) -> Iterator[str]:
    if profile.ordered and "target_delay" not in profile.settings:
        yield "  # If measured targets reach you while the plant runs, say how late. They then correct the predictions."
        yield f"  # target_delay: {'30min' if profile.settings.get('time') else '10  # rows'}"
    if "ranges" not in profile.settings:
        ranges = {name: _likely_range(name, cells, profile.units) for name, cells in profile.targets.items()}
        yield "  # What is physically possible (null: no limit). Readings outside are dropped; predictions stay inside."
        yield f"  # ranges: {_yaml(ranges)}"


def _likely_range(name: str, cells: pd.Series, units: dict[str, str]) -> list[int | None]:
    share = "%" in name + units.get(name, "") or name_hints.says(name, name_hints.SHARE)
    return [0 if cells.min() >= 0 else None, 100 if share and cells.max() <= 100 else None]


def _optimize(profile: Profile, kinds: dict[str, Guess]) -> Iterator[str]:
    movable = [name for name, cells in profile.inputs.items() if name not in RESERVED and cells.nunique() > 1]
    likely = [name for name in movable if kinds[name][0] == "decision"]
    free = [name for name in movable if kinds[name][1] == NO_SIGN]
    set_points = [name for name in likely if kinds[name][1].startswith(SET_POINT)]
    if not (decisions := set_points or _strongest(likely or free or movable, profile)):
        return
    yield ""
    yield "# To rank operating points, remove the '# ' from `optimize` on. The ranges are the data's; the goals are"
    yield "# guesses. " + ("Keep only what you can set." if likely else "No input looks like a decision: choose yours.")
    yield "# optimize:"
    yield "#   decisions:"
    for name in decisions:
        yield f"#     {_yaml(name)}: {_yaml(_choices(profile.inputs[name]))}"
    yield "#   objectives:"
    for name in profile.targets:
        wanted = name_hints.says(name, name_hints.WANTED)
        goal, why = ("max", "from its name") if wanted else ("min", "write max if more is better")
        yield f"#     {_yaml(name)}: {{goal: {goal}}}  # a guess: {why}"


def _strongest(names: list[str], profile: Profile) -> list[str]:
    """At most a handful, in the table's order: those that go most closely with a target."""
    numbers = profile.inputs[names].select_dtypes("number")
    varying = [cells for _, cells in profile.targets.items() if cells.nunique() > 1]
    if len(names) <= MOST_DECISIONS or not varying:
        return names[:MOST_DECISIONS]
    strength = pd.concat([numbers.corrwith(cells).abs() for cells in varying], axis=1).max(axis=1)
    chosen = strength.reindex(names).fillna(1).nlargest(MOST_DECISIONS).index
    return [name for name in names if name in chosen]


def _choices(cells: pd.Series) -> Any:
    if cells.dtype.kind != "f":
        return "auto"
    if cells.nunique() <= 6 and (cells.dropna() % 1 == 0).all():
        return {"values": sorted(cells.dropna().unique())}
    # Rounded inward, so that the range stays inside the data.
    low = float(Context(4, ROUND_CEILING).create_decimal(str(cells.min())))
    high = float(Context(4, ROUND_FLOOR).create_decimal(str(cells.max())))
    return [low, high] if low < high else [cells.min(), cells.max()]


def _extent(cells: pd.Series) -> str:
    if cells.dtype.kind == "f":
        return f"{number(cells.min())} to {number(cells.max())}"
    return count(cells.nunique(), "level")


def _yaml(value: Any) -> str:
    """On one line, and read back as the same value by any YAML reader."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if not isinstance(value, str):
        return f"{value:.15g}"
    if re.fullmatch(r"[A-Za-z_][\w./-]*", value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _comment(text: str, indent: str = "", bullet: bool = False) -> list[str]:
    first, others = (f"{indent}# - ", f"{indent}#   ") if bullet else (f"{indent}# ",) * 2
    return textwrap.wrap(_one_line(text), WIDTH, initial_indent=first, subsequent_indent=others, break_on_hyphens=False)
