"""Telling a unit at the end of a header from a part of the name: `Flow (t/h)`, but not `Reactor (B)`."""

import re
import unicodedata

from setpoint.common.names import fold, words_of

# Safe even after a mere space or underscore.
_PLAIN = """% ‰ °C °F °K ° degC degF oC bar barg bara mbar kPa hPa MPa psi psig psia atm torr mmHg mmH2O inH2O
    ppm ppb ppmv ppmw rpm Hz kW kWh MWh kJ MJ GJ kg mg mL ml m3 Nm3 Sm3 mol mmol kmol gpm lpm tph scfm sccm mV mA kV"""
_OTHER = """Pa MW GW Wh kVA MVA Mvar cal kcal Btu MMBtu eV kN Nm μg ng lb klb ton tons tonne tonnes μL μl gal bbl
    km cm mm μm nm ft inch ms sec second seconds mins minutes hr hrs hour hours day days week weeks year years
    μmol mM μM eq equiv mS μS NTU cP cSt dB deg Brix pct percent EUR USD $ € £"""
_TIME = "time duration residence age period delay hold t tau tos zeit dauer"
_TEMPERATURE = "temperature temperatur temp t"
# These also number things, or mean something else. Each needs a word for its quantity in the name.
_QUANTITIES = {
    **dict.fromkeys(["s", "min", "h", "d"], _TIME),
    **dict.fromkeys("CFK", _TEMPERATURE),
    **dict.fromkeys("gt", "mass weight amount loading masse gewicht"),
    **dict.fromkeys("lL", "volume volumen"),
    "m": "length height level depth diameter width head",
    "A": "current i strom",
    "V": "voltage potential u spannung",
    "W": "power duty p leistung",
    "J": "energy heat",
    "N": "force",
    "M": "concentration conc molarity",
}
_NEVER_ALONE = {"S", "Sm", "v", "w", "wt", "vol", "at", "mass", "mole", "cat", "gcat"}  # as in S/m, Sm3 and wt%
_SYMBOLS = {*_PLAIN.split(), *_OTHER.split(), *_QUANTITIES, *_NEVER_ALONE}
_ENDINGS = {
    "square": re.compile(r"(.+?)\s*\[([^\[\]]+)\]"),
    "round": re.compile(r"(.+?)\s*\(((?:[^()]|\([^()]*\))+)\)"),
    "comma": re.compile(r"(.+?)(?:,\s*|\s+/\s+)([^,]+)"),
    "bare": re.compile(r"(.+?)(?:[\s_]+|(?=[%°]))([^\s_()]+)"),
}


def split_units(headers: list[str]) -> dict[str, tuple[str, str]]:
    """The name and the unit of each header that ends in one."""
    split, stems = {}, set()
    for header in headers:
        ends = [(form, found) for form, pattern in _ENDINGS.items() if (found := pattern.fullmatch(header.strip()))]
        parts = [(found[1].strip(" ,_"), found[2].strip(), form) for form, found in ends]
        if with_unit := [(name, unit) for name, unit, form in parts if name and _measures(unit, name, form)]:
            split[header] = with_unit[0]
        else:
            stems |= {fold(name) for name, _, _ in parts}
    # Beside `Temp B`, `Temp C` is a third sensor. Beside `Time (max)`, `Time (min)` is the least.
    return {
        header: (name, unit)
        for header, (name, unit) in split.items()
        if unit not in _QUANTITIES or fold(name) not in stems
    }


def is_unit(text: str) -> bool:
    """Known symbols, with powers, multiplied or divided."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("° ", "°")
    factors = [factor for factor in re.split(r"[\s/·*.()_]+|(?<=\w)-?(?=%)|(?<=%)(?=\w)", text) if factor]
    symbols = [re.sub(r"(?<=[^\W\d])\^?[-−]?[123]$", "", factor) for factor in factors if factor not in ("1", "100")]
    is_ratio = re.fullmatch(r"[A-Z]\d?(/[A-Z]\d?)+|[A-Z]\d", text)  # such as S/C, or a name such as K2
    return bool(symbols) and not is_ratio and all(_is_among(each, _SYMBOLS) for each in symbols)


def _measures(unit: str, name: str, form: str) -> bool:
    if unit in _QUANTITIES:
        return (form == "square" and unit.islower()) or not set(words_of(name)).isdisjoint(_QUANTITIES[unit].split())
    if form == "bare" and re.fullmatch(r"\w+", unit):
        return _is_among(unit, set(_PLAIN.split()))
    return unit not in _NEVER_ALONE and is_unit(unit)


def _is_among(symbol: str, symbols: set[str]) -> bool:
    """Letter case matters in short ones: Mg is no milligram."""
    return symbol in symbols or (len(symbol) > 2 and symbol.casefold() in map(str.casefold, symbols))
