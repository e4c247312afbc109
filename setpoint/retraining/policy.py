"""Whether a challenger is trained, how it is judged, and what is recorded. docs/retraining.md has it as a table."""

from dataclasses import dataclass, replace
from typing import Literal

from setpoint.data.splitting import Splitter
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.challenger import ChallengerVerdict, can_be_split, judge_alone, reason_not_good
from setpoint.retraining.review import Review, answers
from setpoint.study.schema import Study
from setpoint.tracking.champion import DecisionRecord, RegistryState
from setpoint.training.evaluation import Assessment

# With all but the last, the run's recommendation becomes the current one.
Outcome = Literal["promoted", "recommended", "waited", "no recommendation"]
NO_CHAMPION = Review(obsolete="There is no champion yet.")


@dataclass(frozen=True)
class RetrainingPolicy:
    """Each `reason_to_...` is empty if the retraining goes on."""

    state: RegistryState
    now: DecisionRecord  # the fingerprints of the present data and study

    @property
    def recipe_changed(self) -> bool:
        return self.now.recipe != self.state.record.tried

    @property
    def question_changed(self) -> bool:
        return self.now.question != self.state.record.question

    @property
    def accept(self) -> list[str]:
        """`retrain.accept`, less the names that were there at a rollback: it has overruled them."""
        return [name for name in self.now.accepted.splitlines() if name not in self._overruled]

    @property
    def _overruled(self) -> list[str]:
        last = self.state.record
        return [
            name for name in last.accepted.splitlines() if last.withdrawn and name in self.now.accepted.splitlines()
        ]

    def reason_to_stop(self, review: Review) -> str:
        """Asked before the table is validated."""
        last = self.state.record
        if review.fault:
            return review.fault
        if self.recipe_changed or review.obsolete or (self.now.data, self.now.rules) != (last.data, last.rules):
            return ""
        return "Only `optimize` has changed, so it was put to the champion." if self.question_changed else ""

    def reason_to_wait_for_rows(self, review: Review) -> str:
        return "" if self.recipe_changed else review.waiting

    def reason_to_wait_for_groups(self, review: Review, splitter: Splitter) -> str:
        if self.recipe_changed or review.obsolete or can_be_split(splitter, review.rows):
            return ""
        return "Waiting for new measurements at more different settings, to judge by."

    def record(self, review: Review, run_id: str, outcome: Outcome) -> DecisionRecord:
        last = self.state.record
        is_stored = outcome in ("promoted", "recommended") or not self.state.version
        return replace(
            self.now,
            tried=last.tried if review.fault else self.now.recipe,
            results=run_id if is_stored else self.state.results,
            waiting="" if is_stored else run_id if outcome == "waited" else last.waiting,
            previous=last.previous,
            withdrawn=last.withdrawn,
            accepted="\n".join(self._overruled) if last.withdrawn and outcome != "promoted" else self.now.accepted,
        )


def can_test_on_new_rows(review: Review, splitter: Splitter) -> bool:
    """Whether there can be a champion/challenger test."""
    return not (review.obsolete or review.waiting) and can_be_split(splitter, review.rows)


def judge_by_test_error(review: Review, assessment: Assessment, champion_errors: dict[str, float]) -> ChallengerVerdict:
    """Where there can be no champion/challenger test. An obsolete champion's errors do not count."""
    errors = {name: scores["rmse"] for name, scores in assessment.metrics.items()}
    of_mean = {name: scores["mean"] for name, scores in assessment.baselines.items()}
    if review.obsolete:
        return judge_alone(errors, of_mean, {}, review.obsolete)
    why = "The study has changed, with too few new rows for a champion/challenger test."
    return judge_alone(errors, of_mean, champion_errors, why)


def reason_not_to_deliver(study: Study, winner: Predictor, assessment: Assessment, usual: dict[str, float]) -> str:
    """The winner of the champion/challenger test may have been tested anew, and may know only a part of the table."""
    if not answers(winner, study):
        return "The challenger is better, but its rows lack columns or values that the study asks about."
    errors, shares = ({name: scores[key] for name, scores in assessment.metrics.items()} for key in ("rmse", "r2"))
    return reason_not_good(errors, shares, usual, "tested again on more of its rows, ")
