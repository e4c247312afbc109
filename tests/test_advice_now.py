"""Advice for now, followed in closed loop on a simulated plant whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from running_plant import DATA, LEAST_LIME, NOISE, Scrubber, study, trained
from support import reactor, write_study

import setpoint
from setpoint.common.errors import InputError
from setpoint.effects.extending import extended
from setpoint.effects.present import smoothed
from setpoint.following.advice import Adviser
from setpoint.following.advice_stream import AdvisingStream
from setpoint.predictor.predictor import Predictor
from setpoint.predictor.record import Record
from setpoint.study.schema import Study

SAFE = 100 - 1.28 * NOISE  # where the plant must settle for nine readings in ten to meet the limit
SMALL_MOVES = {"decisions": {"lime": {"move": 0.3}}, "current": "last"}


@pytest.fixture(scope="module")
def predictor():
    return trained(Scrubber().history())


class Loop:
    """The plant just after its history, a stream, and an operator who does as advised."""

    def __init__(self, predictor, question=None, seed=1):
        self.plant, self.stream, self.adviser = Scrubber(seed), AdvisingStream(predictor), Adviser(question or study())
        self.plant.time = pd.Timestamp(predictor.record.end, unit="s")
        self.run(10)

    def run(self, rows, **read):
        self.stream.run(self.plant.rows(rows, **read))
        return self.adviser.update(self.stream)

    def follow(self, polls, before_each=None, **read):
        """A row for each poll: the advice, and where the plant will truly settle under it."""
        rows = []
        for poll in range(polls):
            if before_each:
                before_each(poll)
            if (advice := self.run(1, **read)).is_given:
                self.plant.lime = advice.decisions["lime"]
            rows.append(advice.row | {"changed": advice.changed, "true": self.plant.settles_at})
        return pd.DataFrame(rows)


def test_a_loaded_model_advises_for_the_load_and_the_drift_as_they_are_now(predictor, tmp_path):
    predictor.save(tmp_path / "model")
    optimize = LEAST_LIME | {"scenarios": {"load": [80, 90]}}
    path = write_study(tmp_path, pd.DataFrame(), DATA, optimize=optimize)
    plant, stream = Loop(predictor).plant, setpoint.Result(tmp_path).model.stream()
    assert stream.advise(path)["status"] == "stale"
    plant.load, plant.drift = 115.0, 8.0
    stream.run(rows := plant.rows(40))
    advice = stream.advise(path)
    plant.lime = advice["lime"]
    assert list(advice) == ["time", "status", "lime", "lime_now", "load_now", "so2", "so2_low", "so2_high", "note"]
    assert (advice["time"], advice["status"], advice["lime_now"]) == (rows["time"].iloc[-1], "advised", 4)
    assert 88 < plant.settles_at < SAFE
    assert advice["so2"] == pytest.approx(plant.settles_at, abs=NOISE)
    assert stream.advise(path) == advice

    stream.predictor.save(tmp_path / "again")
    assert Predictor.load(tmp_path / "again").identity == predictor.identity
    with pytest.raises(InputError, match="no input 'lme'"):
        stream.advise(study(decisions={"lme": "auto"}))
    with pytest.raises(InputError, match="optimize: this is required"):
        stream.advise(Study())
    assert Adviser(Study()).update(stream) is None


def test_stale_data_and_a_failed_input_give_no_advice_and_then_the_same_again(predictor):
    loop = Loop(predictor)
    first = loop.adviser.update(loop.stream)
    stale = loop.adviser.update(loop.stream, stale=True)
    assert (stale.status, stale.decisions, stale.changed) == ("stale", {"lime": None}, True)
    assert list(stale.row) == list(first.row)
    assert loop.run(5, ambient=np.nan).status == "advised"

    passing, lasting = loop.run(1, load=np.nan), loop.run(2, load=np.nan)
    assert (passing.status, passing.changed) == ("advised", False)
    assert (lasting.status, lasting.is_given, lasting.changed) == ("input_fault", False, True)
    assert "'load' has no reading" in lasting.note
    assert loop.run(3).decisions == passing.decisions


def test_a_restart_or_a_new_model_changes_no_advice(predictor):
    loop = Loop(predictor)
    loop.follow(10)
    standing = {"lime": loop.plant.lime}
    loop.adviser = Adviser(study(), json.loads(json.dumps(loop.adviser.remembered)))
    assert ((advice := loop.run(1)).decisions, advice.changed) == (standing, False)
    loop.stream = loop.stream.handed_to(
        replace(predictor, record=replace(predictor.record, y=predictor.record.y + 0.01))
    )
    assert ((advice := loop.run(1)).decisions, advice.changed) == (standing, False)


def test_a_plant_far_from_its_limit_is_led_back_within_the_moves(predictor):
    loop = Loop(predictor, study(**SMALL_MOVES))
    loop.plant.lime, loop.plant.load = 3.2, 115.0
    loop.run(10)
    followed = loop.follow(6)
    assert (followed["lime"] - followed["lime_now"]).abs().max() <= 0.3 + 1e-9
    assert followed["status"].iloc[[0, -1]].tolist() == ["partial", "advised"]
    assert "do not reach 'so2 <= 100'" in followed["note"][0]
    assert followed["true"].iloc[-1] < SAFE


def test_what_the_data_or_the_study_do_not_cover_is_refused(predictor):
    loop = Loop(predictor, study(where="load > 85"))
    for loop.plant.load, why in ((75, "The study is for 'load > 85'"), (140, "do not cover load = 1")):
        advice = loop.run(40)  # at first, such a leap counts as a spike
        assert (advice.status, advice.is_given) == ("not covered", False)
        assert why in advice.note


def test_a_table_that_is_no_log_gives_advice_for_the_newest_row():
    stream = AdvisingStream(trained(reactor(), {"targets": ["yield", "waste"]}, kind="polynomial"))
    question = study(decisions={"P": "auto"}, objectives={"yield": "max"}, constraints=["waste <= 11"])
    for feed in (12, 18):
        stream.step({"T": 350, "P": 5, "feed": feed, "catalyst": "B"})
        advice = stream.advise(question)
        assert 10.5 < 2.5 + advice["P"] + 0.2 * feed < 11
    stream.step({"T": 350, "P": 5, "feed": 15, "catalyst": "new"})
    assert stream.advise(question)["status"] == "not covered"


@pytest.mark.parametrize("stride", [1, 3])
@pytest.mark.parametrize("stamped", [True, False])
def test_rows_that_the_record_has_are_not_doubled(stamped, stride):
    rows = np.arange(100.0)[:, None]
    record = Record(rows[:61:stride], rows[:61:stride], np.zeros(60 // stride + 1, int), True, stride)
    record = replace(record, step=60.0 * stride, end=3600.0) if stamped else record
    seconds = 60 * rows[:, 0] if stamped else np.full(100, np.nan)
    for first in (0, 40, 59, 61):
        longer = extended(record, seconds[first:], rows[first:], rows[first:])
        assert longer.raw.tolist() == longer.y.tolist() == rows[::stride].tolist()


def test_a_long_gap_leaves_a_few_blank_rows():
    rows = np.arange(100.0)[:, None]
    record = Record(rows, rows, np.zeros(100, int), True, 1, 60.0, 0.0)
    longer = extended(record, 60 * np.array([1, 10**7, 10**7 + 1.0]), rows[:3], rows[:3])
    assert longer.y[100:][np.isfinite(longer.y[100:])].tolist() == [0, 1, 2]
    assert np.isnan(longer.y[101]) and len(longer.y) <= 113


def test_a_condition_is_smoothed_at_rest_and_followed_at_a_step():
    truth = np.repeat([100.0, 110.0], 500)
    errors = smoothed(truth + np.random.default_rng(0).normal(size=1000)) - truth
    assert errors.std() < 0.4
    assert np.abs(errors[500:510]).max() < 3  # no more than a single reading may be out
    assert smoothed(truth).tolist() == truth.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("least", "polls"), [(["lime"], 300), (["lime", "so2"], 130)], ids=["limit", "compromise"])
def test_advice_stands_on_a_steady_noisy_plant(predictor, least, polls):
    followed = Loop(predictor, study(objectives=dict.fromkeys(least, "min"))).follow(polls)  # 300 take a second fit
    assert followed["changed"][30:].sum() == 0
    assert followed["true"].max() < SAFE


@pytest.mark.slow
def test_the_true_limit_holds_while_load_and_drift_change(predictor):
    loop, loads = Loop(predictor), [100, 122, 85, 110, 78]

    def change(poll):
        loop.plant.load, loop.plant.drift = loads[poll // 35], 10 * np.sin(poll / 50)

    followed = loop.follow(35 * len(loads), change)
    assert followed["changed"][35::35].all()  # in the very row of each change of load
    assert followed["true"].max() < 100
    assert (followed["true"] < SAFE).mean() > 0.95
    assert followed["true"].mean() > 90  # and not by waste


@pytest.mark.slow
def test_a_sudden_rise_is_answered_within_a_few_readings_and_not_overdone(predictor):
    loop = Loop(predictor)
    loop.follow(15)
    loop.plant.drift = 20.0
    assert loop.follow(40)["true"][6:].between(85, SAFE).all()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["reads low", "frozen", "mistyped"])
def test_a_faulty_analyser_does_not_lead_the_plant_over_its_limit(predictor, fault):
    loop = Loop(predictor)
    loop.follow(15)
    if fault == "reads low":
        loop.plant.analyser = 0.7
    first, later = {"mistyped": ({"so2": 9.3}, {}), "frozen": ({}, {"so2": 86.0})}.get(fault, ({}, {}))
    followed = pd.concat([loop.follow(1, **first), loop.follow(40, **later)])
    assert followed["true"].max() < SAFE
    assert {"reads low": "retrain.accept", "frozen": "no reading", "mistyped": "Stay"}[fault] in followed["note"].iloc[
        -1
    ]


@pytest.mark.slow
def test_an_accepted_change_is_used(predictor):
    loop = Loop(predictor, study(accept=["so2"]))
    loop.plant.drift = -20.0
    assert 85 < loop.follow(50)["true"].iloc[-1] < SAFE


@pytest.mark.slow
def test_a_noisy_meter_does_not_drag_advice_that_waits_at_the_largest_move(predictor):
    loop, rng = Loop(predictor, study(**SMALL_MOVES)), np.random.default_rng(0)
    for reading in rng.normal(4, 0.02, 70):
        loop.stream.step(loop.plant.row(lime=reading))
    waited = pd.DataFrame(
        [(advice := loop.run(1, lime=x)).row | {"changed": advice.changed} for x in rng.normal(4, 0.02, 60)]
    )
    assert waited["changed"].sum() <= 2
    assert (waited["lime_now"] - waited["lime"]).between(0.1, 0.3).all()
