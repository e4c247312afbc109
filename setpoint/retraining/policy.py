"""Whether a challenger is trained, how it is judged, and what is recorded. docs/retraining.md has it as a table."""

from dataclasses import dataclass, replace

from setpoint.data.splitting import Splitter
from setpoint.retraining.challenger import ChallengerVerdict, can_be_split, judge_alone
from setpoint.retraining.review import Review
from setpoint.tracking.champion import DecisionRecord, RegistryState
from setpoint.training.evaluation import Assessment

NO_CHAMPION = Review(obsolete="There is no champion yet.")


@dataclass(frozen=True)
class RetrainingPolicy:
    """Each `reason_to_...` is empty if the retraining goes on."""

    state: RegistryState
    now: DecisionRecord  # the fingerprints of the present data and study

    @property
    def recipe_changed(self) -> bool:
        return self.now.recipe != self.state.record.tried

    def reason_to_stop(self, review: Review) -> str:
        """Asked before the table is validated."""
        last = self.state.record
        if review.fault:
            return review.fault
        if self.recipe_changed or review.obsolete or (self.now.data, self.now.rules) != (last.data, last.rules):
            return ""
        return "Only `optimize` has changed, so it was put to the champion."

    def reason_to_wait_for_rows(self, review: Review) -> str:
        return "" if self.recipe_changed else review.waiting

    def reason_to_wait_for_groups(self, review: Review, splitter: Splitter) -> str:
        if self.recipe_changed or review.obsolete or can_be_split(splitter, review.rows):
            return ""
        return "Waiting for new measurements at more different settings, to judge by."

    def record(self, review: Review, run_id: str, recommends: bool) -> DecisionRecord:
        """The record of this decision. `recommends` says whether the run's recommendation becomes the current one."""
        last = self.state.record
        return replace(
            self.now,
            tried=last.tried if review.fault else self.now.recipe,
            results=run_id if recommends or not self.state.version else self.state.results,
            previous=last.previous,
            withdrawn=last.withdrawn,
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
