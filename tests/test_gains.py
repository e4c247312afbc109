import numpy as np
import pandas as pd
import pytest
from support import advise, model, prepare, reactor, tank

from setpoint.commands.init.input_kinds import guess_kinds
from setpoint.common.errors import InputError
from setpoint.decision.explanation.gains import gains
from setpoint.decision.problem.problem import Problem
from setpoint.predictor.predictor import Predictor
from setpoint.study.model import Model
from setpoint.study.optimize import Optimize
from setpoint.training.declared_gains import gain_findings

SO2 = {"path": "-", "targets": ["so2"]}
REACTOR = {"path": "-", "targets": ["yield", "waste"]}
LINEAR = {"kind": "linear", "members": 2}
CURVED = {"kind": "polynomial", "degree": 2, "members": 2}
DECLARED = {"gains": {"lime": {"so2": "negative"}}}
LIME = {
    "decisions": {"lime": "auto"},
    "objectives": {"so2": {"goal": "min"}, "cost": {"formula": "95 * lime", "goal": "min"}},
    "generations": 5,
}


def slurry(direct=0.0, name="pH"):
    """Lime raises the pH, which lowers SO2."""
    rng = np.random.default_rng(0)
    lime, gas = rng.uniform(2, 9, 500), rng.uniform(800, 1600, 500)
    ph = 4.5 + np.log(lime) - gas / 2000 + rng.normal(0, 0.1, 500)
    so2 = 900 - 100 * ph - direct * lime + 0.1 * gas + rng.normal(0, 5, 500)
    return pd.DataFrame({"lime": lime, "gas": gas, name: ph, "so2": so2})


def gain_table(predictor, **section):
    problem = Problem.of(Optimize(**section), predictor, 0)
    return gains(problem).set_index(["decision", "target"])


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"fed": {"waste": "positive"}}, "Did you mean 'feed'"),
        ({"feed": {"wast": "positive"}}, "Did you mean 'waste'"),
        ({"catalyst": {"waste": "positive"}}, "is a category"),
    ],
)
def test_a_mistake_in_a_gain_is_named_before_training(declared, message):
    with pytest.raises(InputError, match=message):
        prepare(reactor(), REACTOR, model={"gains": declared})


def test_gains_leave_the_choice_of_model_open():
    assert Model(**DECLARED).is_open
    assert Model(**DECLARED).settings == {}


def test_declared_gains_hold_together_in_a_saved_forest_at_no_cost(tmp_path):
    trees = {"kind": "forest", "trees": 20, "members": 2}
    declared = {"P": {"yield": "positive", "waste": "positive"}, "feed": {"yield": "negative"}}
    free, done = (model(reactor(noise=2), REACTOR, model=trees | more) for more in ({}, {"gains": declared}))
    done.predictor.save(tmp_path)
    loaded, rows = Predictor.load(tmp_path), reactor(20, seed=1)

    def wrong_way(predictor, name, target, values, sign):
        sweep = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, len(rows))})
        return (-sign * np.diff(predictor.predict(sweep)[target].to_numpy().reshape(len(rows), -1))).max()

    for name, target, values, sign in [
        ("P", "yield", np.linspace(-5, 15, 60), 1),
        ("P", "waste", np.linspace(-5, 15, 60), 1),
        ("feed", "yield", np.linspace(5, 25, 60), -1),
    ]:
        assert wrong_way(loaded, name, target, values, sign) < 1e-9
        assert wrong_way(free.predictor, name, target, values, sign) > 0.01
    assert [finding.code for finding in gain_findings(loaded)] == ["gain_silent"]
    assert done.assessment.metrics["yield"]["rmse"] < 1.05 * free.assessment.metrics["yield"]["rmse"]
    assert np.isfinite(loaded.predict(rows.assign(P=np.nan))["yield"]).all()


def test_a_dynamic_model_settles_where_its_gain_says():
    frame = tank().assign(idle=np.repeat(np.random.default_rng(1).uniform(0, 1, 150), 10))
    declared = {"valve": {"level": "positive"}, "idle": {"level": "negative"}}
    settings = {"kind": "polynomial", "degree": 2, "memory": 10, "members": 1, "gains": declared}
    predictor = model(frame, {"path": "-", "targets": ["level"], "time": "stamp"}, model=settings).predictor
    rows = [pd.DataFrame({"valve": 2.0, "feed": 2.0, "idle": [idle] * 60}) for idle in np.linspace(0, 1, 9)]
    settled = [predictor.predict(each)["level"].iloc[-1] for each in rows]
    assert np.diff(settled).max() < 1e-9
    assert settled == pytest.approx([4 + np.sqrt(2)] * 9, abs=0.1)


def test_a_contradicted_gain_stops_only_an_optimisation_that_moves_its_input():
    predictor = model(reactor(), REACTOR, model=CURVED | {"gains": {"T": {"yield": "positive"}}}).predictor
    ask = {"objectives": {"yield": {"goal": "max"}}, "generations": 5}
    assert (
        "declared positive, but in the data the target falls"
        in advise(predictor, decisions={"T": "auto"}, **ask).refusal
    )
    assert not advise(predictor, decisions={"P": "auto"}, **ask).refusal
    assert [finding.code for finding in gain_findings(predictor)] == ["gain_contradicted"]


def test_the_table_gives_each_effect_in_the_users_units():
    predictor = model(reactor(), REACTOR, model=CURVED | {"gains": {"P": {"waste": "positive"}}}).predictor
    decisions = {"T": "auto", "P": [3, 7], "feed": "auto", "catalyst": "auto"}
    table = gain_table(predictor, decisions=decisions, objectives={"yield": {"goal": "max"}})
    assert table.loc["P", "yield"].tolist()[:5] == pytest.approx([3, 7, 2, 8, 1], rel=0.05)
    assert table["verdict"].tolist() == ["turns", "clear", "clear", "as declared", "unclear", "clear"]


@pytest.mark.parametrize("direct", [0, 35])
@pytest.mark.parametrize("name", ["pH", "AI-203", "T in bed", "load"])
def test_a_consequence_follows_its_decision_whatever_its_name(name, direct):
    table = gain_table(model(slurry(direct, name), SO2, model=CURVED).predictor, **LIME).loc["lime", "so2"]
    truth = -100 * np.log(table["to"] / table["from"]) / (table["to"] - table["from"]) - direct
    assert table["gain"] == pytest.approx(truth, rel=0.1)


def test_a_condition_that_a_decision_follows_is_not_taken_for_its_consequence():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"FI-1": rng.uniform(0, 4, 600)})
    frame["lime"] = frame["FI-1"] + rng.normal(0, 0.5, 600)
    frame["so2"] = 30 * frame["FI-1"] + 10 * frame["lime"] + rng.normal(0, 2, 600)
    assert gain_table(model(frame, SO2, model=LINEAR).predictor, **LIME)["gain"].item() == pytest.approx(10, rel=0.1)


def test_a_decision_is_held_if_nothing_tells_whether_it_leads_or_follows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"FI-1": rng.normal(size=600)})
    frame["lime"] = frame["FI-1"] + rng.normal(0, 0.5, 600)
    frame["so2"] = 30 * frame["FI-1"] + 10 * frame["lime"] + rng.normal(0, 2, 600)
    predictor = model(frame, SO2, model=LINEAR).predictor
    assert "the data cannot tell which leads" in advise(predictor, **LIME).refusal
    assert not advise(predictor, **LIME, fixed={"FI-1": 0}).refusal


def test_a_sign_that_the_data_do_not_show_makes_no_cut_free():
    frame = reactor().assign(idle=np.random.default_rng(5).uniform(1, 5, 400))
    predictor = model(frame, REACTOR, model=CURVED | {"gains": {"idle": {"waste": "negative"}}}).predictor
    ask = {"decisions": {"idle": "auto", "P": "auto"}, "objectives": {"idle": "min", "P": "max"}}
    advice = advise(predictor, **ask, constraints=["waste <= 12"])
    assert advice.explained[0].held_decisions == ["idle"]
    assert advice.pareto["idle"].min() > 2.5


def test_init_sorts_ph_under_consequences():
    kinds = guess_kinds(slurry().drop(columns="so2"), {}, False)
    assert (kinds["lime"][0], kinds["pH"][0]) == ("decision", "consequence")
