from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import advise, model, prepare, reactor, tank, write_study

import setpoint
from setpoint.commands.init.input_kinds import guess_kinds
from setpoint.common.errors import InputError
from setpoint.decision.explanation.gains import gains
from setpoint.decision.problem.identifiability import consequences
from setpoint.decision.problem.problem import Problem
from setpoint.decision.problem.spec import OptimizationSpec
from setpoint.predictor.domain import Sample
from setpoint.predictor.predictor import Predictor
from setpoint.study.loading import load_study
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


def scrubber(reaction=0.02, own_moves=0.05, feedforward=0.0, rows=1200):
    """Lime lowers SO2 by 20 a unit. The coal's sulphur is not logged, and an operator answers SO2 three rows late."""
    rng = np.random.default_rng(0)
    load, sulphur = lfilter([0.25], [1, -0.97], rng.normal(size=(2, rows)))
    lime, so2 = 6 + feedforward * load + own_moves * rng.normal(size=rows), 200 + rng.normal(0, 3, rows)
    for row in range(3, rows):
        lime[row] += reaction * (so2[row - 3] - 200)
        so2[row] += -20 * (lime[row] - 6) + 25 * load[row] + 20 * sulphur[row]
    return pd.DataFrame({"lime": lime, "load": 500 + 50 * load, "so2": so2})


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
    assert predictor.feedback_loops == ()  # the level only echoes the inputs' past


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


@pytest.mark.parametrize("order", [{"ordered": True}, {}])
@pytest.mark.parametrize("declared", [{}, DECLARED])
def test_lime_that_answers_so2_is_never_cut(order, declared):
    predictor = model(scrubber(), SO2 | order, model=LINEAR | declared).predictor
    assert gain_table(predictor, **LIME)["gain"].item() > 0
    refusal = advise(predictor, **LIME).refusal
    assert "'lime' moved in answer to 'so2'" in refusal
    assert "step it up and down by about" in refusal


def test_a_gain_that_agrees_turns_the_refusal_into_a_warning():
    frame = scrubber(reaction=0.02, own_moves=1.5)
    predictor = model(frame, SO2 | {"ordered": True}, model=LINEAR | DECLARED).predictor
    advice = advise(predictor, **LIME)
    assert not advice.refusal
    assert ["size is in doubt" in each.message for each in advice.findings if each.code == "closed_loop"] == [True]
    assert "moved in answer" in advise(replace(predictor, gains=(), lattices=()), **LIME).refusal


def test_feedforward_is_neither_a_loop_nor_a_consequence():
    frame = scrubber(reaction=0, own_moves=0.7, feedforward=2).rename(columns={"load": "FI-1"})
    predictor = model(frame, SO2 | {"ordered": True}, model=LINEAR).predictor
    assert Problem.of(Optimize(**LIME), replace(predictor, no_skill={}), 0).identifiability.refusal == ""


def test_an_answer_to_rare_lab_values_is_seen():
    frame = scrubber(reaction=0, own_moves=0.2, rows=2400)
    frame.loc[frame.index % 8 > 0, "so2"] = np.nan
    answer = (0.03 * (frame["so2"] - 200)).ffill().shift(3, fill_value=0)
    tables = frame, frame.assign(lime=frame["lime"] + answer)
    found = [prepare(table, SO2 | {"ordered": True}).training_data.feedback_loops for table in tables]
    assert [0 in [each.column for each in own] for own in found] == [False, True]


@pytest.mark.parametrize("name", ["pH", "AI-203"])
def test_a_consequence_that_hides_the_effect_stops_the_advice(name):
    advice = advise(model(slurry(name=name), SO2, model=CURVED).predictor, **LIME)
    assert f"'{name}' moves with 'lime' and seems to be its consequence" in advice.refusal
    assert not advise(model(slurry(name=name), SO2 | {"ignore": [name]}, model=CURVED).predictor, **LIME).refusal


def test_a_consequence_that_hides_less_is_a_warning():
    advice = advise(model(slurry(direct=35), SO2, model=CURVED).predictor, **LIME)
    assert not advice.refusal
    assert [each.code for each in advice.findings] == ["consequence"]


def test_init_sorts_ph_under_consequences():
    kinds = guess_kinds(slurry().drop(columns="so2"), {}, False)
    assert (kinds["lime"][0], kinds["pH"][0]) == ("decision", "consequence")


@pytest.mark.slow
def test_a_refused_run_leaves_its_gains_and_a_model_that_remembers_the_loop(project, tmp_path):
    study = write_study(tmp_path, scrubber(), {"targets": ["so2"], "ordered": True}, model=LINEAR, optimize=LIME)
    setpoint.run(study, out=tmp_path / "run", workers=1)
    setpoint.optimize(study, tmp_path / "run", out=tmp_path / "again", overrides=["model.gains.lime.so2=negative"])
    for folder, verdict in (("run", "closed loop"), ("again", "contradicted")):
        assert pd.read_csv(tmp_path / folder / "gains.csv")["verdict"].tolist() == [verdict]
        assert not (tmp_path / folder / "pareto.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gas-turbine", "wgs", "suzuki-reizman"])
def test_real_studies_have_no_loop_or_consequence(real_data, name):
    study = load_study(real_data / name / "study.yaml")
    done = prepare(None, study.data.model_dump(exclude_unset=True) | {"path": str(study.folder / study.data.path[0])})
    dataset = done.dataset
    sample = Sample(dataset.raw, dataset.y)
    spec = OptimizationSpec(study.optimize, dataset.columns, dataset.targets, sample)
    assert done.training_data.feedback_loops == ()
    assert not any(consequences(spec, sample, variable) for variable in spec.variables)


@pytest.mark.slow
def test_the_real_air_trim_is_caught_and_the_steam_generator_is_not(real_data):
    names = ["u1", "u2", "u3", "u4", "u5", "y1", "y2"]
    sru = pd.read_csv(real_data / "sru/SRU_data.txt", sep=r"\s+", skiprows=1, names=names)
    predictor = model(sru, {"path": "-", "targets": names[5:], "ordered": True}, model=LINEAR).predictor
    for target in names[5:]:
        section = Optimize(decisions={"u3": "auto"}, objectives={target: {"goal": "min"}})
        assert "'u3' moved in answer" in Problem.of(section, predictor, 0).identifiability.refusal
    steam = pd.read_csv(real_data / "steamgen/steamgen.dat", sep=r"\s+", names=list("tabcdwxyz")).drop(columns="t")
    assert prepare(steam, {"path": "-", "targets": list("wxyz"), "ordered": True}).training_data.feedback_loops == ()
