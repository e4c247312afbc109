"""One category for all the ways in which people type its label."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import pandas as pd

from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.common.names import fold, matches
from setpoint.common.wording import quoted
from setpoint.data.table import Table
from setpoint.study.data import Data

_ELEMENT = (
    "A[cglmrstu]|B[aeikr]?|C[adeflmorsu]?|Dy|E[rsu]|F[emr]?|G[ade]|H[efgo]?|I[nr]?|Kr?|L[airu]|M[dgno]|N[abdeiop]?|Os?"
    "|P[abdmortu]?|R[abehnu]|S[bceimnr]?|T[abcehilm]|U|V|W|Xe|Yb?|Z[nr]"
)
_FORMULA = re.compile(rf"(?:{_ELEMENT}|[^A-Za-z])+")
_AROMATIC_RING = re.compile(r"[cn](\d)\S*[cnos]\1")  # in SMILES, where c1ccccc1 is benzene and C1CCCCC1 is not


def one_spelling(cells: pd.Series, preferred: Collection[str] = ()) -> dict[str, list[str]]:
    """For each label that is spelt in several ways: all of them, under the preferred or else the commonest."""
    alike = defaultdict(list)
    for label in cells.value_counts().index:
        alike[fold(label)].append(label)
    return {max(labels, key=preferred.__contains__): labels for labels in alike.values() if len(labels) > 1}


def case_may_matter(spellings: Iterable[str]) -> bool:
    """Whether two of them are different substances, as CO and Co are. NA beside sodium may be none at all."""
    bare = {"".join(label.split()) for label in spellings}
    return (
        bare >= {"NA", "Na"}
        or len({label for label in bare if _FORMULA.fullmatch(label) or _AROMATIC_RING.search(label)}) > 1
    )


def merge_spellings(table: Table, data: Data, named: Collection[str]) -> Table:
    """Of the columns that the study uses. `keep` and `derived` compare exactly, so their spelling is preferred."""
    typed = {text for rule in (*data.derived.values(), data.keep) if rule for text in formula(rule).texts}
    for name in table.frame.select_dtypes("str"):
        answer = next((data.match_case[key] for key in matches(name, data.match_case)), None)
        if answer or matches(name, data.ignore) or (data.inputs and not matches(name, named)):
            continue
        if not (merged := one_spelling(cells := table.frame[name], typed)):
            continue
        yes_or_no = set(map(fold, cells.dropna().unique())) == {"yes", "no"}
        for labels in filter(case_may_matter, merged.values()) if answer is None and not yes_or_no else ():
            raise InputError(
                f"{table.place(int(cells.eq(labels[-1]).argmax()))}: in '{name}', {quoted(labels)} may be different "
                f"substances. If they are, set data.match_case: {{{name!r}: true}}; if they are one, false."
            )
        spelling = {label: chosen for chosen, labels in merged.items() for label in labels}
        groups = "; ".join(f"{quoted(labels)} as '{chosen}'" for chosen, labels in list(merged.items())[:5])
        table = table.changing({name: cells.map(spelling).fillna(cells).astype("str")}, "another spelling of a label")
        table = table.noting("labels_merged", f"In '{name}', spellings of one label are one category: {groups}.")
    return table
