"""How cells are spelt. The patterns suit both Python's and Arrow's regular expressions."""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal["blank", "number", "stamp", "status", "label"]

MINUS = "[−–‒﹣－]"
GROUPING = "[ '’\u00a0\u202f\u2009]"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{2}})*(?:{thousands}\d{{3}})+)"
    return rf"^[-+]?(?:(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"


NUMBER = {".": _number(r"\.", ","), ",": _number(",", r"\.")}  # by decimal mark

MONTHS = {
    name: month
    for month, names in enumerate(
        (
            *("jan jän ene gen", "feb fév fev", "mar mär mrz mrt", "apr avr abr", "may mai mei mag", "jun juin giu"),
            *("jul juil lug", "aug aoû ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic"),
        ),
        start=1,
    )
    for name in names.split()
}
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-zäéû]*"
CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d{1,2})(?:[:.](?P<second>\d{1,2}(?:[.,]\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?|uhr)?"
)
STAMP = (  # for lower-case text
    r"^(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]*\.?,? +)?"
    rf"(?P<a>\d{{4}}|\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/. 年]) ?"
    rf"(?P<b>\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/., 月]+(?P<c>\d{{4}}|\d{{1,2}})[.日]?"
    rf"(?:(?:[t_:]|[ ,-]+){CLOCK}\s*(?P<zone>z|utc|gmt|ces?t|mes?z|(?:utc|gmt)?[-+]\d{{1,2}}(?::?\d\d)?)?)?$"
)
TIME_OF_DAY = r"^\d{1,5}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?$"

NOTHING = r"(?i)^(?:nan|nat|null|<na>|#?n/a|#nv)$"  # an empty cell, even among words
STATUS = (
    r"(?i)^(?:[-–—?*#._/ ]+|#[a-z/0]+[!?]?|-?nan|nat|null|none|nil|<na>|n[./]? ?[adv]\.?|k\.a\.|missing|bad|error|err"
    r"|(?:\[-?\d+\] )?(?:bad[ _].*|no (?:good )?(?:data|value|sample|result).*"
    r"|.* (?:fail|failed|failure|fault|error)"
    r"|.*timeout|(?:over|under|out of) ?(?:range|service|serv)|not connect(?:ed)?|pt created|scan off|intf shut)"
    r"|shutdown|configure|offline|invalid|failed|fault|fehler|calibrating|calibration|maintenance)$"
)
# A result under a detection or quantification limit, in lower case and with only its letters and its sign left.
_LIMIT = "l?lo[dq]|l[dq]|m?[dqr]l|pql|nwg|ng|bg"
_BELOW_LIMIT = re.compile(
    rf"[<≤].*|(?:b|below|under|lessthan|lt|sub|u|unter|kleiner)?(?:the|der)?(?:{_LIMIT})"
    r"|(?:below|under|lessthan|unter|kleiner).*(?:limit|detect|quanti|thresh|grenze).*|below|lessthan|lt|bd|bld"
    r"|(?:not?|none?|un|nicht)(?:det|detect.*|quantif.*|found|observed|nachw.*)|n[dnq]"
    r"|traces?(?:amounts?|only)?|tr|spur(?:en)?|nil|absent|neg(?:ative?)?"
)
UNIT = re.compile(
    r"(?i)^(?:[\[(].*[\])]|.*[°%‰].*|[a-zµμ]{1,4}[23²³]?(?:/[a-zµμ]{1,4}[23²³]?)+|-|1|deg ?[cfk]?"
    r"|[cfksmhgltvaw]|min|sec"
    r"|[mk]?bar[ag]?|[hkm]?pa|psi[ag]?|[km]wh?|[km]g|pp[mb]v?"
    r"|rpm|hz|[mck]m|m[lva3³]|mol|gpm|units?|einheit)$"
)

_LOOSE_NUMBER = re.compile(
    rf"(?:[<>≤≥]=? ?)?(?:(?:[-+]|{MINUS}) *)?[$€£]?(?:\d+(?:[.,]\d+|{GROUPING}\d{{3}})*\.?|[.,]\d+)"
    r"(?:[eEdD][-+]?\d+)?(?: ?%)?|[-+]?(?i:inf)"
)
_STAMP, _STATUS = re.compile(f"{STAMP}|{TIME_OF_DAY}"), re.compile(STATUS)
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(\D.*)")
LONGEST_VALUE = 60


@lru_cache(maxsize=2**14)
def kind_of(cell: str) -> Kind:
    """A first impression, good enough to tell a header from data."""
    if not (cell := cell.strip()):
        return "blank"
    if len(cell) > LONGEST_VALUE:
        return "label"
    if (stamp := _STAMP.match(cell.lower())) and (stamp["mark"] != " " or re.search("[a-zA-Z:]", cell)):
        return "stamp"
    if _LOOSE_NUMBER.fullmatch(cell):
        return "number"
    if (measure := _WITH_UNIT.fullmatch(cell)) and (" " in cell or "°" in cell) and UNIT.match(measure[1]):
        return "number"
    return "status" if _STATUS.match(cell) or cell[0] in "<≤" else "label"


def is_value(cell: str) -> bool:
    return kind_of(cell) in ("number", "stamp")


def is_units(row: list[str]) -> bool:
    cells = [cell for cell in map(str.strip, row) if cell]
    return 2 * sum(bool(UNIT.match(cell)) for cell in cells) > len(cells)


def is_below_limit(cell: str) -> bool:
    return bool(_BELOW_LIMIT.fullmatch(re.sub("[^a-z<≤]", "", cell.lower())))
