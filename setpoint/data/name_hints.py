"""What a column's name and unit suggest about it."""

import re


def _among(words: str) -> frozenset[str]:
    return frozenset(words.split())


SET = _among("sp setpoint valve op pump pumps speed rpm pwm hz dose dosing dosage loading ratio reflux damper duty")
GIVEN = _among("ambient outdoor outside weather humidity wind irradiance load demand disturbance age tos in incoming")
RESULTING = _among("out outlet exhaust stack flue tail product level ph dp drop emission yield conversion selectivity")
FLOW = _among("flow airflow rate air fuel steam water lime l/h l/min m3/h kg/h kg/s t/h gpm")
TEMPERATURE = _among("temperature temp temperatur °c °f")
OPERATING = FLOW | TEMPERATURE | _among("pressure bar psi feed vol ppm time tos min ml ghsv whsv")
LABEL = _among("batch lot campaign charge paper doi reference experiment series trial")
AMOUNT = _among("size mass weight volume age duration kg")
CLOCK = _among("time t timestamp elapsed seconds minutes hours zeit")
SHARE = _among("yield yld conversion selectivity efficiency purity recovery removal")
WANTED = SHARE | _among("throughput power output profit turnover")


def says(name: str, words: frozenset[str]) -> bool:
    """Whether the name holds one of these words. `FeedFlow_SP [kg/h]` holds feed, flow, sp and kg/h."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold()
    return not words.isdisjoint(re.findall(r"°?[^\W\d_]+", spaced) + re.findall(r"\w+/\w+", spaced))
