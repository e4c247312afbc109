"""A round of `suggest` as an MLflow run, with what shows the campaign's progress from round to round."""

from pathlib import Path

from setpoint.decision.ranking.hypervolume import hypervolume
from setpoint.experiments.progress import CampaignProgress
from setpoint.experiments.proposal import Proposal
from setpoint.experiments.sheet import sheet_lines
from setpoint.results.summary import Summary
from setpoint.study.schema import Study
from setpoint.tracking.display import RunText, first_few
from setpoint.tracking.recording import record
from setpoint.tracking.runs import Tracker
from setpoint.tracking.yardsticks import shared_reference


def record_round(study: Study, proposal: Proposal, summary: Summary, draft: Path) -> None:
    spec = proposal.observations.spec
    progress = CampaignProgress.of(spec)

    def metrics(tracker: Tracker) -> dict[str, float]:
        values = {f"best.{tracker.key(name)}": best for name, best in progress.best.items()}
        values |= {f"held_out_r2.{tracker.key(name)}": r2 for name, r2 in (summary.held_out_r2 or {}).items()}
        if progress.has_reference and len(spec.objectives) > 1:  # with one, it would only restate the best
            values["measured.hypervolume"] = hypervolume(progress.scores, shared_reference(tracker, spec), spec.signs)
        return values | {"rows.suggested": len(proposal.sheet)}

    headline = [f"{proposal.observations.measured:,} measured"]
    headline += [f"best {first_few(list(progress.best.values()))}"] if progress.best else []
    record("suggest", study, summary, draft, RunText(headline, list(sheet_lines(summary.document()))), metrics)
