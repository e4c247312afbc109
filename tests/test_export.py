import json
import sys
from dataclasses import dataclass, replace

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx_support import start, traced
from support import command, model, reactor, tank

import setpoint
from setpoint.common.columns import Columns
from setpoint.common.errors import InputError
from setpoint.common.timeline import to_seconds
from setpoint.predictor.blend import Blend
from setpoint.predictor.cores.narx import Narx
from setpoint.predictor.onnx.model import to_onnx
from setpoint.predictor.stream import Stream

TYPES = {"tensor(float)": np.float32, "tensor(double)": float}
NETWORK = {"kind": "mlp", "trainer": "adam", "hidden": [5], "epochs": 20}
NARX = {"kind": "narx", "hidden": [3], "epochs": 8, "lags": 6}
REACTOR, TANK = {"targets": ["yield", "waste"]}, {"targets": ["level"], "time": "stamp"}


def trained(frame, data, **settings):
    return model(frame, data, model={"members": 2} | settings, search={"folds": 2}).predictor


def session_of(predictor, double=True):
    proto = to_onnx(predictor, double)
    onnx.checker.check_model(proto, full_check=True)
    return start(proto)


def feed(session, frame):
    def cells(column, kind):
        if kind == "tensor(string)":
            return column.fillna("").to_numpy(object)
        return to_seconds(column) if column.dtype.kind == "M" else column.to_numpy(TYPES[kind])

    inputs = [*session.get_inputs(), *session.get_overridable_initializers()]
    return {each.name: cells(frame[each.name], each.type)[:, None] for each in inputs if each.name in frame}


def assert_same(outputs, predictor, frame, tolerance=1e-5):
    expected = predictor.predict(frame)
    for values, suffix in zip(outputs, ("", "_low", "_high"), strict=False):
        wanted = expected[[target + suffix for target in predictor.targets]]
        np.testing.assert_allclose(values, wanted, rtol=tolerance, atol=tolerance, equal_nan=False)
    np.testing.assert_array_equal(outputs[3][:, 0], expected["in_domain"])


def stream(predictor, frame):
    """The export's outputs, from a stream."""
    found = Stream(predictor).run(frame)
    parts = [found[[target + suffix for target in predictor.targets]] for suffix in ("", "_low", "_high")]
    return [part.to_numpy() for part in (*parts, found[["in_domain"]])]


def awkward(frame, columns):
    """With holes, spikes and infinities."""
    rng, frame = np.random.default_rng(1), frame.copy()
    for name in columns:
        frame[name] *= rng.choice([1, np.nan, 3, -1, np.inf], len(frame), p=[0.86, 0.08, 0.03, 0.02, 0.01])
    return frame


def skewed_reactor(rows, seed):
    frame = reactor(rows, seed)
    frame["trace"] = np.random.default_rng(seed).lognormal(0, 1.5, rows)
    return frame.assign(waste=frame["waste"] + 5 * frame["trace"], air=2 * frame["feed"] + 0.02 * frame["P"] ** 2)


@pytest.fixture(scope="module")
def static():
    return trained(reactor(260), REACTOR | {"ranges": {"P": [0, 9.1]}}, kind="polynomial", degree=2)


@pytest.fixture(scope="module")
def dynamic():
    return trained(tank(500), TANK, kind="ridge", lags=8)


@pytest.mark.parametrize(
    "settings",
    [
        NETWORK | {"activation": "relu", "fill": "network", "scale": "min-max"},
        NETWORK | {"activation": "sigmoid", "fill": "linear", "unskew": "all"},
        {"kind": "rbf", "trainer": "k-means", "nodes": 6, "pca": 0.9},
        {"kind": "mean"},
        {"kind": "linear"},
        {"kind": "neighbours"},
        {"kind": "forest", "trees": 4, "unskew": "inputs"},
        {"kind": "boosting", "trees": 8},
        {"kind": "gaussian-process", "rows": 60, "proportion": True},
        {
            "kind": "polynomial",
            "gains": {"P": {"yield": "positive", "waste": "positive"}, "feed": {"waste": "positive"}},
        },
    ],
    ids=lambda settings: settings["kind"],
)
def test_each_static_model_gives_the_numbers_of_predict(settings):
    data = REACTOR | {
        "derived": {"load": "feed / P + (catalyst == 'B')"},
        "ranges": {"T": [0, 500], "load": [0, 9], "yield": [60, 85]},
    }
    predictor = trained(skewed_reactor(260, 0), data, **settings)
    assert bool(predictor.lattices) == ("gains" in settings)
    predictor = replace(predictor, blend=replace(predictor.blend, outlier_scale=predictor.rmse))
    rows = awkward(skewed_reactor(600, 1), ["T", "P", "feed", "trace"])
    rows.loc[:3, "catalyst"] = ["new", None, "b", "A"]
    rows = pd.concat([rows, skewed_reactor(260, 0)], ignore_index=True)
    session = session_of(predictor)
    outputs = session.run(None, feed(session, rows))
    assert_same(outputs, predictor, rows)
    assert 0.1 < outputs[3].mean() < 0.9


@pytest.mark.parametrize(
    ("settings", "data"),
    [
        ({"kind": "ridge", "memory": 20, "dead_time": 2, "season": "1h"}, {}),
        (NARX | {"gains": {"valve": {"level": "positive"}}}, {}),
        (NARX | {"output_lags": 0}, {}),
        ({"kind": "recurrent", "states": 16, "steps": 60, "gains": {"valve": {"level": "positive"}}}, {}),
        ({"kind": "transfer-function", "curved": True, "rows": 80}, {}),
        ({"kind": "linear"}, {"target_delay": 1}),
        ({"kind": "ridge", "lags": 3}, {"target_delay": "5min"}),
    ],
    ids=["season", "narx", "narx-without-feedback", "recurrent", "transfer-function", "delay-in-rows", "delay-in-time"],
)
def test_each_dynamic_model_steps_as_predict_runs(settings, data):
    predictor = trained(tank(500), TANK | data, **settings)
    assert bool(predictor.bias_updates) == bool(data)
    assert bool(predictor.lattices) == ("gains" in settings)
    # No weight may be zero, or a signal could be wrong unnoticed.
    predictor = replace(
        predictor, bias_updates=tuple(replace(f, weights=f.weights + 0.05) for f in predictor.bias_updates)
    )
    rows = awkward(tank(150, seed=1), ["valve", "feed", "level"]).drop([*range(40, 52), 70])
    rows.loc[90:125, "level"] = np.nan
    session = session_of(predictor)
    assert_same(session.run(None, feed(session, rows)), predictor, rows)
    state, steps = np.zeros(json.loads(session.get_modelmeta().custom_metadata_map["state"])["size"]), []
    for row in range(len(rows)):
        *outputs, state = session.run(None, feed(session, rows.iloc[[row]]) | {"state": state})
        steps.append(outputs)
    assert_same([np.concatenate(parts) for parts in zip(*steps, strict=True)], predictor, rows)
    assert_same(stream(predictor, rows), predictor, rows, 1e-6)
    for optional in [] if "season" in settings else ["stamp", "level"]:
        fewer = rows.drop(columns=optional)[: 45 if predictor.lattices else None]  # each row settles a whole grid
        assert_same(session.run(None, feed(session, fewer)), predictor, fewer)


def test_a_blend_of_static_and_dynamic_members_with_two_corrected_targets():
    def plant(rows, seed):
        frame = tank(rows, seed).assign(grade=np.resize(["A"] * 9 + ["B"] * 14, rows))
        return frame.assign(heat=tank(rows, seed, dead_time=0)["level"] ** 2 + (frame["grade"] == "B"))

    data = TANK | {"targets": ["level", "heat"], "derived": {"ratio": "valve / feed"}}
    predictor = trained(plant(400, 0), data | {"target_delay": {"heat": "3min", "level": 6}}, **NARX)
    others = [{"kind": "boosting", "trees": 5}, {"kind": "ridge", "memory": 9, "pca": 0.99}]
    members = (predictor.blend.members[0], *(trained(plant(400, 0), data, **own).blend.members[0] for own in others))
    predictor = replace(predictor, blend=Blend(members, np.array([[0.5, 0.2], [0.2, 0.3], [0.3, 0.5]]), predictor.rmse))
    assert len(predictor.bias_updates) == 2
    session, rows = session_of(predictor), awkward(plant(120, 1), ["valve", "level", "heat"]).drop(range(50, 60))
    for given in (rows, rows.drop(columns="level")):
        assert_same(session.run(None, feed(session, given)), predictor, given)
        assert_same(stream(predictor, given), predictor, given, 1e-9)


@pytest.mark.parametrize(("activation", "hidden"), [("tanh", 3), ("relu", 3), ("sigmoid", 3), ("tanh", 0)])
def test_a_narx_has_the_same_steady_state_or_none(activation, hidden):
    rng, settled = np.random.default_rng(0), []
    for strength in (0.2, 0.5, 0.8):
        weights = rng.normal(0, strength, 7 * (2 + hidden) + 2 * hidden)
        core = Narx(np.array([[0, 0, 1], [1, 1, 2]]), 2, hidden, activation, weights, np.full(2, -3.0), np.full(2, 3.0))
        wanted = core.steady(x := rng.normal(0, 2, (12, 2)))
        np.testing.assert_allclose(traced(core.steady, x), wanted, atol=1e-6)
        settled.append(np.isfinite(wanted))
    assert 0 < np.mean(settled) < 1


def test_formulas_mean_the_same():
    formulas = [
        "a % b + -a % 2 + a ^ b", "abs(a) * sin(b) - cos(+a) / exp(b)", "ln(a) + log10(b) + sqrt(a)", "2 + (1 < 3)",
        "max(a, b, 1) - min(0, a)", "clip(a, 0, b)", "where(a, b, 7) + where(1, a, 2)",
        "(a > 0 and b) + 2 * (a or not b)",
        "(-1 <= a < b) + 2 * (a != b) + 4 * (a = 2)", "(kind == 'x') + 2 * (kind > 'w') + 4 * (kind != other)",
        "1 / f0", "1 / (1 / A)",
    ]  # fmt: skip
    rng, derived = np.random.default_rng(0), {f"f{place}": text for place, text in enumerate(formulas)}
    frame = pd.DataFrame(rng.choice([-2.5, -1, 0, 0.5, 2, 3, np.nan], (400, 2)), columns=["a", "b"])
    frame = frame.assign(kind=rng.choice(["v", "x", "y"], 400), other=rng.choice(["x", "z"], 400))
    columns = Columns.of(frame.assign(**dict.fromkeys(derived, 0.0)), ["kind", *derived], derived)
    raw = columns.raw(frame.replace("y", "unseen"))
    np.testing.assert_allclose(traced(columns.to_inputs, raw), columns.to_inputs(raw), atol=1e-12)


def test_a_formula_that_does_more_with_text_than_compare_it_is_refused():
    frame = pd.DataFrame({"a": [0.0, 1], "kind": ["x", "y"], "f": 0.0})
    columns = Columns.of(frame, ["f"], {"f": "where(a, kind, 'z') == 'z'"})
    with pytest.raises(InputError, match="Text can only be compared"):
        traced(columns.to_inputs, columns.raw(frame))


@dataclass(frozen=True)
class InverseDistance:
    """A core that the export has never heard of."""

    centres: np.ndarray
    values: np.ndarray

    def predict(self, x):
        weights = 1 / (1 + np.linalg.norm(x[:, None] - self.centres, axis=2) ** 3)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights @ self.values


class Sorting:
    def predict(self, x):
        return np.sort(x)[:, :2]


def with_core(predictor, core):
    return replace(predictor, blend=Blend((replace(predictor.blend.members[0], core=core),), np.ones((1, 2))))


def test_a_new_core_of_plain_array_code_is_exported(static):
    rows, rng = reactor(40, 1), np.random.default_rng(0)
    centres = static.blend.members[0].encoder(static.sample.raw[:9])
    predictor = with_core(static, InverseDistance(centres, rng.normal(size=(9, 2))))
    session = session_of(predictor)
    assert_same(session.run(None, feed(session, rows)), predictor, rows, 1e-9)
    with pytest.raises(InputError, match="cannot be exported: NumPy's sort has no translation"):
        to_onnx(with_core(static, Sorting()))


def test_float32_keeps_a_row_on_a_constant_and_on_an_exact_sum():
    rows = (
        reactor(120).assign(rest=lambda frame: 1000 * np.pi - frame["P"]).assign(P=lambda frame: frame["P"] + 1e3 / 3)
    )
    predictor = trained(rows, REACTOR, kind="ridge")
    box = predictor.domain.box.copy()
    box[:, predictor.columns.sources.index("feed")] = 50 / 3
    predictor = replace(predictor, domain=replace(predictor.domain, box=box, reach=np.inf))
    session, rows = session_of(predictor, double=False), rows.assign(feed=50 / 3)
    inside = session.run(None, feed(session, rows))[3][:, 0]
    assert inside.mean() > 0.8
    assert (inside == predictor.predict(rows)["in_domain"]).all()


def test_float32_keeps_a_value_that_lies_on_its_limit(static):
    rows = reactor(50, 1).round(2).assign(P=9.1)
    assert float(np.float32(9.1)) > 9.1
    session = session_of(static, double=False)
    assert_same(session.run(None, feed(session, rows)), static, rows, 1e-6)
    assert session.run(None, feed(session, rows[:0]))[0].shape == (0, 2)


def test_rows_that_predict_would_sort_or_refuse_get_no_number(dynamic):
    session, rows = session_of(dynamic), tank(40, 1)
    late = pd.concat([rows[:20], rows[5:6], rows[20:]])
    outputs = session.run(None, feed(session, late))[:4]
    assert np.isnan(outputs[0][20]).all()
    assert not outputs[3][20]
    assert_same([np.delete(output, 20, axis=0) for output in outputs], dynamic, rows)
    hurried = rows.assign(stamp=pd.date_range("2024-03-01", periods=40, freq="s"))
    assert np.isnan(session.run(None, feed(session, hurried))[0][10:]).all()


def test_columns_keep_names_that_the_graph_would_use():
    frame = tank(400).rename(columns={"valve": "state", "feed": "low"}).assign(**{"~1": np.sin(np.arange(400))})
    predictor = trained(frame.drop(columns="stamp"), {"targets": ["level"], "ordered": True}, kind="ridge", lags=2)
    session = session_of(predictor, double=False)
    assert [each.name for each in session.get_inputs()] == ["state", "low", "~1"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["state"])["input"] == "state_"
    assert_same(session.run(None, feed(session, frame[:30])), predictor, frame[:30])


def test_neighbours_that_tie_are_chosen_alike():
    rows = reactor(260).round({"T": -2, "P": 0, "feed": -1})
    predictor = trained(rows, REACTOR, kind="neighbours")
    session = session_of(predictor)
    assert_same(session.run(None, feed(session, rows)), predictor, rows)


@pytest.mark.parametrize("double", [False, True])
def test_declared_codes_count_as_missing(static, double):
    predictor = replace(static, reading={"missing": (-999.9, "1e30", "Bad", 0.0)})
    rows = reactor(4, 1).round(2).assign(T=[-999.9, 1e30, 0, 350], catalyst="A")
    session = session_of(predictor, double)
    assert_same(session.run(None, feed(session, rows)), static, rows.assign(T=[np.nan, np.nan, np.nan, 350]))


@pytest.mark.slow
def test_the_command_writes_the_same_file_as_python(static, tmp_path):
    static.save(tmp_path / "model")
    done = command("export", tmp_path, "--format", "onnx", "--output", tmp_path / "new" / "a.onnx")
    assert "'yield', 'waste'" in done.stdout, done.stderr
    setpoint.export(tmp_path, tmp_path / "b.onnx")
    assert (tmp_path / "new" / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    session = start(onnx.load(tmp_path / "b.onnx"))
    numbers = [(name, "tensor(float)", ["n", 1]) for name in ("T", "P", "feed")]
    assert [(i.name, i.type, i.shape) for i in session.get_inputs()] == [
        *numbers,
        ("catalyst", "tensor(string)", ["n", 1]),
    ]
    assert [each.name for each in session.get_outputs()] == ["targets", "low", "high", "in_domain"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["targets"]) == ["yield", "waste"]


def test_mistakes_are_refused_and_nothing_is_lost(static, tmp_path, monkeypatch):
    static.save(tmp_path / "model")
    (tmp_path / "pareto.csv").write_text("rank")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for output in ("model/arrays.npz", "model/../model/model.json", "pareto.csv", "model", "pareto.csv/a.onnx"):
        with pytest.raises(InputError, match="--output"):
            setpoint.export(tmp_path, tmp_path / output)
    with pytest.raises(InputError, match="no format 'pmml'"):
        setpoint.export(tmp_path, tmp_path / "a.onnx", format="pmml")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="needs the package onnx"):
        setpoint.export(tmp_path, tmp_path / "a.onnx")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
