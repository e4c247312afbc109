from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from trial_logs import LOGGED, Column, lagged, plan_for, trained, verdict_on

from setpoint.common.captions import Captions
from setpoint.trials.contrast import Contrast
from setpoint.trials.plan import ConditionEffect
from setpoint.trials.verdict import departures


@pytest.fixture(scope="module")
def plan():
    return plan_for(log := Column().table(), trained(log), constraints=["impurity <= 6.5"])


def true_gain(plan, share=1):
    return share * 2 * (5 - plan.goal["reflux"])


def warnings(judgement, outcome):
    return [each.code for each in departures(outcome, judgement, Captions())]


def test_a_true_gain_is_confirmed_once_the_feed_is_allowed_for(plan):
    judgement, outcome = verdict_on(plan, table := Column().after(plan))
    gain = judgement.gains["steam"]
    assert (judgement.verdict, outcome.adjusted_for, warnings(judgement, outcome)) == ("confirmed", ["feed"], [])
    assert gain.low < true_gain(plan) < gain.high
    assert judgement.limits["impurity <= 6.5"].held
    plain = verdict_on(plan.model_copy(update={"adjustments": []}), table)[0].gains["steam"]
    assert plain.high - plain.low > 5 * (gain.high - gain.low)


def test_no_gain_and_a_broken_limit_are_refuted(plan):
    assert verdict_on(plan, Column(steam_gain=0).after(plan))[0].verdict == "refuted"
    judgement, outcome = verdict_on(plan, Column(impurity_gain=-1.3).after(plan))
    assert judgement.gains["steam"].shows
    assert (judgement.verdict, warnings(judgement, outcome)) == ("refuted", ["stop_reached"])


@pytest.mark.parametrize(
    ("change", "share", "warned"),
    [
        (lambda moves: [(row + 777, at) for row, at in moves], 1, False),
        (lambda moves: [(row + 3 * place + 60 * (place > 3), at) for place, (row, at) in enumerate(moves)], 1, False),
        (lambda moves: [*moves[:-3], (moves[-3][0], 5)], 1, None),
        (lambda moves: [(row, (at + 5) / 2) for row, at in moves], 0.5, True),
    ],
    ids=["days late", "slipping and paused", "ended early", "half the move"],
)
def test_what_really_happened_counts(plan, change, share, warned):
    judgement, outcome = verdict_on(plan, Column().after(plan, change))
    gain = judgement.gains["steam"]
    assert judgement.verdict == "confirmed"
    assert gain.gain == pytest.approx(true_gain(plan, share), abs=0.5)
    assert gain.promised == pytest.approx(share * plan.promised["steam"])
    assert warned is None or ("plan_followed_in_part" in warnings(judgement, outcome)) == warned


def test_a_noisy_meter_of_the_setting_changes_nothing(plan):
    table = Column().after(plan)
    table["reflux"] += np.random.default_rng(0).normal(0, 0.15, len(table))
    judgement, outcome = verdict_on(plan, table)
    assert (judgement.verdict, len(outcome.followed.blocks)) == ("confirmed", len(plan.blocks))


@pytest.mark.parametrize(("end", "said"), [(LOGGED, "before the plan does"), (3000, "did not move as planned")])
def test_a_trial_that_was_not_run_is_undecided(plan, end, said):
    judgement, _ = verdict_on(plan, Column().table(end=end))
    assert (judgement.verdict, judgement.gains) == ("undecided", {})
    assert said in judgement.reason


def test_a_trial_that_was_stopped_at_a_limit_is_refuted(plan):
    stopped = [(LOGGED, plan.goal["reflux"]), (LOGGED + 6, 5)]
    judgement, outcome = verdict_on(plan, Column(impurity_gain=-6).table(stopped, 2000))
    assert judgement.verdict == "refuted" and "stop_reached" in warnings(judgement, outcome)


def test_the_promise_is_for_the_decisions_that_really_moved():
    log = (
        Column()
        .table()
        .assign(purge=np.repeat(np.append(np.random.default_rng(1).uniform(1, 3, 39).round(1), 2.5), 30))
    )
    asked = {
        "decisions": {"reflux": "auto", "purge": "auto"},
        "objectives": {"cost": {"formula": "steam + 9 * purge", "goal": "min"}},
    }
    plan = plan_for(log, trained(log), "confirm", **asked)
    judgement, _ = verdict_on(plan, Column().after(plan).assign(purge=log["purge"]).ffill())
    assert plan.promised["cost"] > true_gain(plan) + 3
    assert judgement.gains["cost"].promised == pytest.approx(true_gain(plan), rel=0.15)
    assert judgement.verdict == "confirmed"


def test_a_supposed_condition_that_follows_the_plan_is_not_adjusted_for(plan):
    table = Column().after(plan)
    table["duty"] = lagged(table["reflux"]) + np.random.default_rng(0).normal(0, 0.05, len(table))
    line = ConditionEffect(
        condition="duty", target="steam", values=[0, 9], changes=[0, 18], dead_time=0, time_constant=0
    )
    mistaken = plan.model_copy(update={"conditions": ["feed", "duty"], "adjustments": [*plan.adjustments, line]})
    judgement, outcome = verdict_on(mistaken, table)
    assert (judgement.verdict, outcome.adjusted_for) == ("confirmed", ["feed"])


def test_each_part_of_the_contrast_is_generalised_least_squares():
    rng, times = np.random.default_rng(0), np.cumsum([0, *[1] * 5, 3, *[1] * 5]).astype(float)
    doses, readings = rng.integers(0, 2, (12, 2)).astype(float), rng.integers(5, 20, 12)
    values = doses @ [2, -1] + np.cumsum(rng.normal(size=12))
    found = Contrast.of(values, doses, times, readings, np.array([1.0, 1.0]))
    for place, walk in ((0, 0.0), (4, 1.0)):
        covariance = np.diag(np.median(readings) / readings) + walk * np.minimum.outer(times, times)
        peer = sm.GLS(values, np.column_stack([np.ones(12), times, doses]), covariance).fit().t_test([0, 0, 1, 1])
        assert (found.means[place], found.scales[place]) == pytest.approx((peer.effect[0], peer.sd[0, 0]))
    alone = replace(found, weights=np.eye(len(found.weights))[4])
    assert [alone.quantile(0.05), alone.quantile(0.95)] == pytest.approx(peer.conf_int(0.1)[0], abs=1e-3)


@pytest.mark.parametrize("walk", [0, 1, 10])
def test_the_interval_holds_whatever_the_drift(walk):
    rng, times, held = np.random.default_rng(walk), np.arange(10.0), []
    for _ in range(200):
        doses = np.concatenate([rng.permutation(2) for _ in range(5)])[:, None].astype(float)
        values = rng.normal(size=10) + walk * np.cumsum(rng.normal(size=10)) + times
        held.append(0.05 < Contrast.of(values, doses, times, np.ones(10), np.ones(1)).chance_below(0) < 0.95)
    assert 0.84 < np.mean(held) < 0.96
