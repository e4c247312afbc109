"""A study's `data.labels` and `data.units`, matched to the names of its columns and objectives."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from setpoint.common.captions import Captions
from setpoint.common.errors import InputError
from setpoint.common.names import find, fold, matches
from setpoint.study.data import CAPTIONS
from setpoint.study.schema import Study


def captions_of(study: Study, columns: Iterable[str]) -> Captions:
    """`columns` are a table's or a model's. A model has only some of the table's, so other keys are passed over."""
    given = study.data.model_dump(include=CAPTIONS) if study.data else {}
    return matched_captions(given, _names(study, columns))


def checked_captions(study: Study, columns: Iterable[str], table: str) -> Captions:
    """For the whole `table`, with its derived columns: each key must name something, and no two the same."""
    names = _names(study, columns)
    for key in sorted(CAPTIONS):
        found = Counter(find(name, names, f"data.{key}, in {table}") for name in getattr(study.data, key, ()))
        if twice := [name for name, times in found.items() if times > 1]:
            raise InputError(f"data.{key}: '{twice[0]}' is there twice, in different spellings.")
    return captions_of(study, names)


def matched_captions(data: Mapping[str, Any], names: list[str]) -> Captions:
    """`data` is the section as a mapping, which is how a model keeps it."""
    labels, units = (_by_exact_name(data.get(key, {}), names) for key in ("labels", "units"))
    labels = {name: label for name, label in labels.items() if label != name}
    shown = Counter(fold(labels.get(name, name)) for name in names)
    return Captions(
        {name: label if shown[fold(label)] == 1 else f"{label} ({name})" for name, label in labels.items()}, units
    )


def _names(study: Study, columns: Iterable[str]) -> list[str]:
    known = list(dict.fromkeys(columns))
    objectives = study.optimize.objectives.items() if study.optimize else ()
    own = [name for name, objective in objectives if objective.formula or not matches(name, known)]
    return list(dict.fromkeys([*known, *own]))


def _by_exact_name(given: Mapping[str, str], names: list[str]) -> dict[str, str]:
    return {name: text for key, text in given.items() for name in matches(key, names) if text}
