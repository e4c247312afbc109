"""The verdict on a trial, and its grounds, as summary.json gives them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any, Literal

import numpy as np

from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.common.thresholds import TRIAL_CHANCE_OF_LUCK
from setpoint.common.wording import count, quoted
from setpoint.trials.contrast import Contrast
from setpoint.trials.followed import NEAR
from setpoint.trials.limits import LimitRecord
from setpoint.trials.outcome import TrialOutcome

Verdict = Literal["confirmed", "refuted", "undecided"]


@dataclass(frozen=True)
class Measured:
    """With its 90% interval."""

    gain: float
    low: float
    high: float
    chance_of_none: float  # that the true one is zero or less
    promised: float | None = None  # for the move that was made

    @classmethod
    def of(cls, contrast: Contrast, promised: float | None = None) -> "Measured":
        return cls(contrast.mean, contrast.quantile(0.05), contrast.quantile(0.95), contrast.chance_below(0), promised)

    @property
    def shows(self) -> bool:
        return self.chance_of_none < TRIAL_CHANCE_OF_LUCK

    @property
    def belies_promise(self) -> bool:
        """No gain shows, and the promised one is ruled out; or a loss does, and it is beyond any that was promised."""
        if self.promised is None or self.high >= self.promised:
            return False
        return not self.shows if self.promised > 0 else self.high < 2 * self.promised


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    gains: dict[str, Measured]
    effects: list[tuple[str, str, Measured]]  # a decision, a target, and the change from the step
    limits: dict[str, LimitRecord]

    def as_summary(self) -> dict[str, Any]:
        effects = [
            {"decision": decision, "target": target, "change": each.gain, "low": each.low, "high": each.high}
            for decision, target, each in self.effects
        ]
        records = {
            key: {name: asdict(each) for name, each in getattr(self, key).items()} for key in ("gains", "limits")
        }
        return {"verdict": self.verdict, "reason": self.reason, "effects": effects} | records


def judge(outcome: TrialOutcome, captions: Captions) -> Judgement:
    plan, made = outcome.plan, outcome.made_by_decision
    gains = {
        name: Measured.of(found, plan.promise_for(name, made))
        for name in plan.promised
        if (found := outcome.gain(name))
    }
    effects = [(decision, target, Measured.of(found)) for decision, target, found in outcome.effects()]
    limits = {text: LimitRecord.of(outcome, text) for text in plan.limits}
    verdict: Verdict
    if broken := [text for text, each in limits.items() if each.held is False]:
        verdict, reason = "refuted", f"The new settings did not keep {quoted(broken)}. The next run will learn from it."
    elif plan.claims or plan.kind == "confirm":
        verdict, reason = _on_gains(outcome, gains, limits, captions)
    else:
        verdict, reason = _on_effects(outcome, effects, captions)
    return Judgement(verdict, reason, gains, effects, limits)


def _on_gains(
    outcome: TrialOutcome, gains: dict[str, Measured], limits: dict[str, LimitRecord], captions: Captions
) -> tuple[Verdict, str]:
    claims = outcome.plan.claims
    is_half_done = 2 * len(outcome.followed.blocks) >= len(outcome.plan.blocks)
    if not (gains.keys() >= set(claims) if claims else is_half_done):
        return "undecided", _too_few(outcome)
    if any((gains[name].promised or 0) <= 0 for name in claims):
        return "undecided", "The moves that were made are not those that were to bring the gain."
    if belied := [name for name, each in gains.items() if each.belies_promise and (name in claims or each.high < 0)]:
        return "refuted", f"The trial rules out what was promised for {quoted(map(captions.label, belied))}."
    if unshown := [name for name in claims if not gains[name].shows]:
        names = quoted(map(captions.label, unshown))
        return "undecided", f"The gain in {names} may be as promised, or luck. A further trial would tell."
    if unsure := [text for text, each in limits.items() if each.held is None]:
        return "undecided", f"The readings cannot tell whether the new settings keep {quoted(unsure)}."
    said = [f"The gain in {quoted(map(captions.label, claims))} is real."] * bool(claims)
    said += ["It is less than was promised."] * any(gains[name].high < (gains[name].promised or 0) for name in claims)
    stopped = ", but the sign to stop was reached" * any(each.stop_reached for each in limits.values())
    return "confirmed", " ".join([*said, *[f"The limits held{stopped}."] * bool(limits)])


def _on_effects(
    outcome: TrialOutcome, effects: list[tuple[str, str, Measured]], captions: Captions
) -> tuple[Verdict, str]:
    """Either way, and with Bonferroni's allowance for their number."""
    if not effects:
        return "undecided", _too_few(outcome)
    luck = TRIAL_CHANCE_OF_LUCK / 2 / len(effects)
    clear = dict.fromkeys(name for name, _, each in effects if not luck <= each.chance_of_none <= 1 - luck)
    if not clear:
        return "undecided", "No step had a clear effect. Run the study again all the same: it uses every row."
    names = quoted(map(captions.label, clear))
    return "confirmed", f"The steps show what {names} does. Run the study again for advice."


def _too_few(outcome: TrialOutcome) -> str:
    plan, calendar = outcome.plan, outcome.calendar
    found = f"The table holds {count(len(outcome.followed.blocks), 'settled block')} of the {len(plan.blocks)} planned"
    if calendar.times[-1] < plan.blocks[-1].end + outcome.followed.lateness - plan.length:
        return f"{found}: it ends at {calendar.written(calendar.times[-1])}, before the plan does."
    if outcome.followed.settling > plan.settling:
        return f"{found}: the plant was still moving at their ends. A new plan will have longer blocks."
    return f"{found}, which is too few to compare." if outcome.made.any() else "The settings did not move as planned."


def how_followed(outcome: TrialOutcome) -> dict[str, Any]:
    base, goal = outcome.tried()
    return {
        "blocks": len(outcome.followed.blocks),
        "planned": len(outcome.plan.blocks),
        "late_by": outcome.calendar.span(late) if (late := outcome.followed.lateness) > outcome.calendar.step else None,
        "base": base,
        "goal": goal,
        "adjusted_for": outcome.adjusted_for,
    }


def departures(outcome: TrialOutcome, judgement: Judgement, captions: Captions) -> Iterator[Finding]:
    plan, found = outcome.plan, len(outcome.followed.blocks)
    if 0 < found < len(plan.blocks):
        yield Finding("plan_followed_in_part", f"Of {len(plan.blocks)} planned blocks, {found} were held long enough.")
    goal, doses = outcome.tried()[1], outcome.followed.doses
    reached = np.reshape([np.median(doses[block], axis=0) for block in outcome.followed.blocks], (-1, len(plan.varied)))
    is_short = np.abs(reached.max(axis=0, initial=0) - 1) > NEAR
    if short := [name for name in compress(plan.varied, is_short) if name in goal and outcome.made.any()]:
        tried = captions.settings((name, goal[name]) for name in short)
        message = f"The plan's settings were not reached. The verdict is on {tried}, and so is the promise."
        yield Finding("plan_followed_in_part", message)
    if stopped := [text for text, each in judgement.limits.items() if each.stop_reached]:
        message = f"Several readings in a row broke {quoted(stopped)}, which is the plan's sign to stop."
        yield Finding("stop_reached", message)
