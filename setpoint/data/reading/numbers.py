"""Numbers as people and plants write them, and the codes that instruments write in place of one."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from setpoint.data.reading.sheet import floats, mask, matching
from setpoint.data.reading.spelling import GROUPING, MINUS, NUMBER, UNIT

_REWRITES = (
    (r"^[<>≤≥]=? ?", ""),
    (r"^'|^=\"(.*)\"$", r"\1"),  # a spreadsheet's ways to keep a cell as text
    (MINUS, "-"),
    (r"^([-+]) +", r"\1"),
    (r"^(-?)[$€£] ?", r"\1"),
    (r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2"),
    (r"(\d[.,]\d+)[dD]([-+]\d+)$", r"\1e\2"),
    ("∞", "inf"),
)
_LIMIT = r"(?:<? ?(?:l?lo[dq]|m?[dqr]l|bdl|n\.?d\.?)|below|less than|lt)"
_NAMED_LIMIT = (  # ND (0.5), <0.5 LOD, and 0.5 U for undetected
    rf"(?i)^{_LIMIT}[ (:=<]*([\d.,]*\d)\)?$|^[<≤] ?([\d.,]*\d) ?(?:\*|\(?{_LIMIT}\)?)$|^([\d.,]*\d) ?(?-i:U)$"
)
_SPACE = "[ \u00a0\u202f]"
_SUFFIX = rf"^(?P<number>.*\d)(?P<unit>{_SPACE}*[%‰°€].*|{_SPACE}+[a-zA-Zµμ].*)$"
_NINES = [999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
KNOWN = np.array(
    [*_NINES, *np.negative(_NINES), -99, -99.9, -99.99, -999.25, 888.8, -88.8, 8888, 32767, -32767, -32768, 65535]
)
OVERFLOW = 1e30  # such as 3.4e38, the largest single-precision number, or a multimeter's 9.9e37
FEWEST_ALIKE, FEWEST_LEVELS = 3, 10


@dataclass(frozen=True)
class Readings:
    """Each text as a number, under either decimal mark; NaN where it is none."""

    by_mark: dict[str, np.ndarray]
    limits: np.ndarray  # written like <0.5
    unit: str = ""

    @property
    def legible(self) -> np.ndarray:
        return ~np.isnan(self.by_mark["."]) | ~np.isnan(self.by_mark[","])

    @property
    def ambiguous(self) -> np.ndarray:
        point, comma = self.by_mark.values()
        return (point != comma) & ~np.isnan(point) & ~np.isnan(comma)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        legible = self.legible
        return {mark for mark, other in (".,", ",.") if (legible & np.isnan(self.by_mark[other])).any()}

    def values(self, mark: str) -> np.ndarray:
        """`mark` settles the cells that read both ways."""
        return np.where(np.isnan(self.by_mark[mark]), self.by_mark["," if mark == "." else "."], self.by_mark[mark])


def read_numbers(text: pa.Array, others: np.ndarray | None = None) -> Readings:
    """`others` are the column's cells that are numbers already."""
    readings = Readings(_both_ways(text), np.zeros(len(text), bool))
    odd = ~readings.legible
    if not odd.any():
        return readings
    rest = text.filter(odd)
    if matching(rest, "[０-９＜＞]").any():
        rest = pc.utf8_normalize(rest, "NFKC")
    rest = pc.replace_substring_regex(rest, _NAMED_LIMIT, r"<\1\2\3")
    readings.limits[odd] = matching(rest, r"^[<>≤≥]")
    bare = np.r_[readings.values(".")[~odd], [] if others is None else others[np.isfinite(others)]]
    rest, unit = _without_unit(rest, bare)
    for pattern, replacement in _REWRITES:
        rest = pc.replace_substring_regex(rest, pattern, replacement)
    grouped = pc.match_substring_regex(rest, rf"^[-+]?\d{{1,3}}(?:{GROUPING}\d{{3}})+(?:[.,]\d*)?$")
    rest = pc.if_else(grouped, pc.replace_substring_regex(rest, GROUPING, ""), rest)
    for mark, values in _both_ways(rest).items():
        readings.by_mark[mark][odd] = values
    return Readings(readings.by_mark, readings.limits & readings.legible, unit)


def _both_ways(text: pa.Array) -> dict[str, np.ndarray]:
    by_mark = {}
    for mark, thousands in (".,", ",."):
        by_mark[mark] = np.full(len(text), np.nan)
        if (fits := matching(text, NUMBER[mark])).any():
            bare = pc.replace_substring(text.filter(fits), thousands, "")
            by_mark[mark][fits] = floats(bare if mark == "." else pc.replace_substring(bare, mark, "."))
    return by_mark


def _without_unit(text: pa.Array, bare: np.ndarray) -> tuple[pa.Array, str]:
    """A unit is dropped only if it is the column's one unit. `bare` are the column's numbers that have none."""
    parts = pc.extract_regex(text, _SUFFIX)
    measured = mask(parts.is_valid())
    units = pc.utf8_trim_whitespace(parts.field("unit").filter(measured)).unique().to_pylist()
    units = [unit for unit in units if UNIT.match(unit) or unit == "€"]
    if len(units) != 1 or (units == ["%"] and len(bare) and np.abs(bare).max() <= 1 and bare.any()):  # 0.12 beside 12 %
        return text, ""
    return pc.if_else(pa.array(measured & mask(pc.ends_with(text, units[0]))), parts.field("number"), text), units[0]


def sentinels(values: np.ndarray) -> np.ndarray:
    """The well-known codes among the values, if they stand apart from the column's real readings."""
    ends = np.array([np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)])
    if not (_suspect(ends) | np.isinf(ends)).any():
        return np.empty(0)
    suspect = _suspect(values)
    codes, times = np.unique(values[suspect], return_counts=True)
    real = values[~suspect & np.isfinite(values)]
    if not len(real):
        return codes[(times >= FEWEST_ALIKE) | (codes <= -999) | (codes >= OVERFLOW)]
    low, high = real.min(), real.max()
    gap = np.maximum(low - codes, codes - high)
    far = (gap > 3 * (high - low)) & (gap > 0.3 * np.abs(codes))
    stuck = (times >= FEWEST_ALIKE) & (gap > 0.25 * (high - low)) & (gap > 0.1 * np.abs(codes))
    stuck &= len(np.unique(real[:1000])) > FEWEST_LEVELS  # else it may be a level of a design
    return codes[far | stuck | ((codes <= -999) & (low > codes / 2))]


def _suspect(values: np.ndarray) -> np.ndarray:
    near = np.isin(np.round(np.clip(values, -1e9, 1e9), 3), KNOWN)  # single precision turns 888.8 into 888.79999
    return near | ((np.abs(values) >= OVERFLOW) & np.isfinite(values))
