"""A summary's champions, as text."""

from collections.abc import Mapping
from typing import Any

from setpoint.common.captions import Captions
from setpoint.common.wording import exact, number

Champion = Mapping[str, Any]


def settings_of(champion: Champion) -> dict[str, str]:
    """Early results have no `rounded`. Rounding theirs here might leave a limit, so they are given in full."""
    return {name: exact(value) for name, value in (champion.get("rounded") or champion["decisions"]).items()}


def moves(old: Champion, new: Champion) -> dict[str, tuple[str, str]]:
    """The settings that differ, each as it was and as it is. One that a champion does not set is `held`."""
    was, now = settings_of(old), settings_of(new)
    pairs = {name: (was.get(name, "held"), now.get(name, "held")) for name in now | was}
    return {
        name: pair
        for name, pair in pairs.items()
        if pair[0] != pair[1] and number(old["decisions"].get(name)) != number(new["decisions"].get(name))
    }


def moves_in_words(moved: Mapping[str, tuple[str, str]], captions: Captions) -> str:
    def amount(name: str, text: str) -> str:
        return text if text == "held" else captions.amount(name, text)

    return ", ".join(
        f"{captions.tagged(name)} from {amount(name, was)} to {amount(name, now)}" for name, (was, now) in moved.items()
    )


def scenario_of(champion: Champion, captions: Captions) -> str:
    """In full: two scenarios may differ only past the digits that are usually shown."""
    return captions.assignments((name, exact(value)) for name, value in champion["scenario"].items())


def expectations(point: Champion, captions: Captions) -> list[str]:
    """Each target with its interval, and then the other objectives. A suggested run has these keys too."""

    def told(name: str, value: float) -> str:
        return f"{captions.label(name)} {captions.amount(name, value)}"

    targets = [
        f"{told(name, own['expected'])} ({number(own['low'])} to {number(own['high'])})"
        for name, own in point["targets"].items()
    ]
    known, objectives = point["targets"] | point["decisions"], point["objectives"].items()
    return targets + [told(name, value) for name, value in objectives if name not in known and value is not None]
