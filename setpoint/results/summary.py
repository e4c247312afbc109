"""The record behind every command's `summary.json`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.results.manifest import write_summary
from setpoint.results.ranks import warning_records
from setpoint.results.tables import json_ready

JsonObject = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Each field is a key of the file, and so a public name. A field that is None is left out."""

    name: str
    status: Literal["done", "no_recommendation", "stopped"] = "done"
    run_id: str | None = None
    data_hash: str | None = None
    rows: dict[str, int] | None = None
    labels: dict[str, str] | None = None  # plain names, by column
    units: dict[str, str] | None = None
    # The model
    split: str | None = None
    metrics: dict[str, dict[str, float]] | None = None  # by target
    test_digests: dict[str, str] | None = None  # by target: equal in two runs that were tested on the same rows
    baselines: dict[str, dict[str, float]] | None = None
    history: dict[str, float] | None = None  # that a dynamic model needs
    # The recommendation
    scenarios: list[JsonObject] | None = None  # each with its status
    refusal: str | None = None
    champions: list[JsonObject] | None = None  # the fields of a `Recommendation`
    # `check`
    error: str | None = None
    inputs: list[str] | None = None
    dropped: dict[str, str] | None = None
    # `suggest`
    sheet_hash: str | None = None
    held_out_r2: dict[str, float] | None = None
    suggestions: list[JsonObject] | None = None
    # `trial`
    schedule: str | None = None
    trial: JsonObject | None = None  # the fields of a `TrialPlan`
    # `verify`, with a `reason`
    verdict: str | None = None
    gains: JsonObject | None = None  # by objective
    effects: list[JsonObject] | None = None
    limits: JsonObject | None = None  # by constraint
    followed: JsonObject | None = None
    # `retrain`
    decision: str | None = None
    reason: str | None = None
    new_rows: int | None = None
    moved: list[str] | None = None
    drift: list[JsonObject] | None = None
    recent: list[JsonObject] | None = None
    duel: list[JsonObject] | None = None  # the champion's and the challenger's errors on the same rows

    warnings: list[Finding]  # in any order; the file has the most serious first

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Summary":
        known: JsonObject = {each.name: document[each.name] for each in fields(cls) if each.name in document}
        known["warnings"] = [Finding(each["code"], each["message"]) for each in document["warnings"]]
        return cls(**known)

    @property
    def captions(self) -> Captions:
        return Captions(self.labels or {}, self.units or {})

    def captioned(self, captions: Captions) -> "Summary":
        return replace(self, labels=dict(captions.labels) or None, units=dict(captions.units) or None)

    def document(self) -> JsonObject:
        """As in the file, less the list of files and their hashes."""
        given = {key: value for key, value in vars(self).items() if value is not None}
        return json_ready(given | {"warnings": warning_records(self.warnings)})

    def write(self, draft: Path) -> None:
        """After all other files, because it lists them."""
        write_summary(self.document(), draft)


def captions_in(document: Mapping[str, Any]) -> Captions:
    """Of a summary as it is in the file."""
    return Captions(document.get("labels", {}), document.get("units", {}))
