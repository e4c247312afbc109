"""What setpoint says when something is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from setpoint.common.credentials import masked


class InputError(ValueError):
    """The study or the table is at fault. The command line prints the message and ends with status 2."""

    def __init__(self, message: str) -> None:
        super().__init__(masked(message))


@dataclass(frozen=True)
class Finding:
    """Something that the user should know and that does not stop the run. `results/ranks.py` ranks it by its code."""

    code: str
    message: str


def suggestion(name: object, known: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the nearest known name, or else lists the first of them."""
    by_folded = {option.casefold(): option for option in known}
    if close := get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    listed = ", ".join(f"'{option}'" for option in list(by_folded.values())[:most])
    return f"There are: {listed}{', ...' if len(by_folded) > most else '.'}"
