"""What a retraining adds to the summary and the report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from setpoint.common.captions import Captions
from setpoint.report.content import Content, ReportSection
from setpoint.results.champions import Champion, moves, moves_in_words, scenario_of
from setpoint.results.summary import JsonObject, Summary, captions_in
from setpoint.retraining.challenger import ChallengerVerdict
from setpoint.retraining.outcome import KEPT, PROMOTED, headline
from setpoint.retraining.review import Review

_MODEL_KEYS = ("metrics", "test_digests", "baselines", "rows", "split")
_MOST_MOVES = 12


@dataclass(frozen=True)
class RetrainingSummary:
    verdict: ChallengerVerdict
    review: Review
    before: JsonObject  # the summary that was current until now
    data_hash: str

    def add_to_summary(self, summary: Summary) -> Summary:
        if not summary.metrics:  # the champion stays, and so do its scores
            summary = replace(summary, **{key: self.before[key] for key in _MODEL_KEYS if key in self.before})
        return replace(
            summary,
            data_hash=self.data_hash,
            decision=self.decision,
            reason=self.verdict.reason,
            new_rows=int(self.review.rows.sum()),
            moved=list(movement(self.before, summary.document()))[:_MOST_MOVES],
            drift=_records(self.review.drift),
            recent=_records(self.recent),
            duel=_records(self.verdict.scores),
        )

    def add_to_report(self, content: Content, summary: Summary) -> Content:
        """`summary` is what `add_to_summary` returned."""
        scores = "RMSE on rows that neither was fitted on. p is the chance of such a lead by luck."
        recent = "On measurements that it has never seen, beside its error when it was tested."
        drift = "Against the champion's rows. The shift is in standard deviations, or for text in a category's share."
        sections = [
            ReportSection("Champion and challenger", scores, self.verdict.scores),
            ReportSection("The champion's recent error", recent, self.recent),
            ReportSection("Drift in the new rows", drift, self.review.drift),
        ]
        return replace(
            content,
            decision=" ".join([headline(self.decision, self.verdict.reason), *(summary.moved or ())]),
            retraining_sections=[section for section in sections if section.table is not None],
        )

    @property
    def decision(self) -> str:
        return PROMOTED if self.verdict.promoted else KEPT

    @property
    def recent(self) -> pd.DataFrame | None:
        if (table := self.review.recent) is None:
            return None
        scores = self.before.get("metrics", {})
        return table.assign(test_rmse=[scores.get(name, {}).get("rmse") for name in table["target"]])


def _records(table: pd.DataFrame | None) -> list[JsonObject]:
    return [] if table is None else table.to_dict("records")


def movement(before: JsonObject, now: JsonObject) -> Iterator[str]:
    """How the recommendation differs between two summaries."""
    captions = captions_in(now)
    old, new = (
        {scenario_of(point, captions): point for point in summary.get("champions", [])} for summary in (before, now)
    )
    if not (old and new):
        if old and now.get("refusal"):
            yield "The earlier recommendation is withdrawn."
        return
    changes = {scenario: _changes(old.get(scenario), new.get(scenario), captions) for scenario in new | old}
    for scenario, words in changes.items():
        if words:
            yield f"The recommendation{f' at {scenario}' if scenario else ''} {words}."
    if not any(changes.values()):
        yield "The recommendation has not moved."


def _changes(old: Champion | None, new: Champion | None, captions: Captions) -> str:
    if old is None or new is None:
        return "is new" if old is None else "is withdrawn"
    return f"moved: {moves_in_words(moved, captions)}" if (moved := moves(old, new)) else ""
