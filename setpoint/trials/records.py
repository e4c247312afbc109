"""A plan and a verdict as MLflow runs, so that the rounds of a campaign compare."""

from pathlib import Path

from setpoint.results.summary import Summary
from setpoint.study.schema import Study
from setpoint.tracking.display import RunText, first_few
from setpoint.tracking.recording import record
from setpoint.tracking.runs import Tracker
from setpoint.trials.plan import TrialPlan
from setpoint.trials.verdict import Judgement
from setpoint.trials.wording import plan_lines, verdict_lines


def record_plan(study: Study, plan: TrialPlan | None, summary: Summary, draft: Path) -> None:
    def metrics(tracker: Tracker) -> dict[str, float]:
        if not plan:
            return {}
        promised = {f"promised.{tracker.key(name)}": gain for name, gain in plan.promised.items()}
        return promised | {"trial.blocks": len(plan.blocks)} | ({"trial.chance": plan.chance} if plan.chance else {})

    text = RunText([plan.kind if plan else "nothing to try"], list(plan_lines(summary.document())))
    record("trial", study, summary, draft, text, metrics)


def record_verdict(study: Study, judgement: Judgement, summary: Summary, draft: Path, plan_run: str | None) -> None:
    def metrics(tracker: Tracker) -> dict[str, float]:
        tracker.log(params={"verdict": judgement.verdict} | ({"trial_run": plan_run} if plan_run else {}))
        values: dict[str, float] = {}
        for name, each in judgement.gains.items():
            ends = {"gain": each.gain, "gain_low": each.low, "gain_high": each.high, "promised": each.promised or 0.0}
            values |= {f"{kind}.{tracker.key(name)}": value for kind, value in ends.items()}
        for decision, target, each in judgement.effects:
            values[f"change.{tracker.key(decision)}.{tracker.key(target)}"] = each.gain
        shares = [each.within for each in judgement.limits.values() if each.within is not None]
        return values | ({"within_limits": min(shares)} if shares else {})

    gains = [each.gain for each in judgement.gains.values()]
    headline = [judgement.verdict, *[f"gain {first_few(gains)}"] * bool(gains)]
    record("verify", study, summary, draft, RunText(headline, list(verdict_lines(summary.document()))), metrics)
