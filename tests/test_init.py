import re

import numpy as np
import pandas as pd
import pytest
from loop_logs import plant, sampled, steps, wander
from support import QUICK, command, reactor, tank

import setpoint
from setpoint.commands.init.input_kinds import guess_kinds
from setpoint.common.errors import InputError
from setpoint.preflight import load_table
from setpoint.study.loading import load_study

REAL = {
    "gas-turbine": ("gt_*.csv", ["CO", "NOX"]),
    "sru": ("SRU_data.txt", [6, 7]),
    "steamgen": ("steamgen.dat", [6, 7, 8, 9]),
    "cascaded-tanks": ("dataBenchmark.csv", ["yEst"]),
    "wgs": ("wgs.csv", ["CO Conversion"]),
    "debutanizer": ("debutanizer_data.txt", ["column_8"]),
    "suzuki-reizman": ("reizman_suzuki_case_4.csv", ["yld"]),
    "stackloss": ("stackloss.csv", ["STACKLOSS"]),
    "solar-thermal": ("2017*.csv", ["Temperatur Sensor 3 [ °C]"]),
    "coal-unit-idaes": ("data_small.csv", ["1JT66801S"]),
}


def started(folder, frame, targets, header=True, **options):
    frame.to_csv(folder / "table.csv", index=False, header=header)
    return setpoint.init(folder / "table.csv", targets, output=folder / "study.yaml", **options)


def with_optimize(path):
    before, section = path.read_text(encoding="utf-8").split("# optimize:")
    path.write_text(before + "optimize:" + re.sub(r"(?m)^# ", "", section), encoding="utf-8")
    study = load_study(path)
    load_table(study)  # this checks the section against the table
    return study


def prose(path):
    return re.sub(r"\s*\n\s*#\s+", " ", path.read_text(encoding="utf-8"))


def test_useless_columns_are_left_out_each_with_its_reason(tmp_path):
    frame = reactor()
    frame = frame.assign(row=range(400), dead=7.0, fraction=frame["yield"] / 100, note=[f"n{n}" for n in range(400)])
    path = started(tmp_path, frame, ["YIELD", "waste"])
    data = load_study(path).data
    assert (set(data.inputs), data.targets) == ({"T", "P", "feed", "catalyst"}, ("yield", "waste"))
    assert (data.path, data.time, data.ordered) == (("table.csv",), None, False)
    for reason in ("row: a row number", "dead: constant", "fraction: 'yield' in another form", "note: free text"):
        assert reason in prose(path)
    decisions = with_optimize(path).optimize.decisions
    assert set(decisions) == set(data.inputs)


def test_a_series_is_recognised_by_its_stamps_or_by_its_rows(tmp_path):
    assert load_study(started(tmp_path, tank(), "level")).data.time == "stamp"
    assert load_study(started(tmp_path, tank().drop(columns="stamp"), "level", force=True)).data.ordered


def test_columns_are_sorted_into_decisions_conditions_and_consequences(tmp_path):
    rng = np.random.default_rng(0)
    frame = tank().rename(columns={"valve": "lime", "feed": "Ambient T", "level": "so2"})
    frame["AI-7"] = 4 + frame["lime"] + rng.normal(0, 0.05, len(frame))
    text = started(tmp_path, frame, "so2").read_text(encoding="utf-8")
    assert re.search(r"(?s)decisions.*- lime.*conditions.*- \"Ambient T.*consequences.*- AI-7", text)
    assert list(with_optimize(tmp_path / "study.yaml").optimize.decisions) == ["lime"]


def with_cost(frame):
    stamps = pd.date_range("2024-03-01", periods=len(frame), freq="min")
    noise = np.random.default_rng(0).normal(size=len(frame))
    return frame.assign(stamp=stamps, cost=frame["op0"] + frame["op1"] + frame["load"] + noise)


def test_of_a_plant_with_anonymous_tags_exactly_the_set_points_are_proposed(tmp_path):
    frame = with_cost(plant(0, loops=9, rows=2000, hold=120)).drop(columns=["pv8"])
    frame["mode"] = np.where(steps(np.random.default_rng(0), len(frame), 100) > 0, "AUTO", "CAS")
    tags = {name: f"K{place}" for place, name in enumerate(frame)}
    path = started(tmp_path, frame.rename(columns=tags), tags["cost"])
    for name, role in {
        "sp0": f"set point of '{tags['pv0']}'",
        "pv0": f"measurement that tracks '{tags['sp0']}'",
        "op0": f"controller output for '{tags['sp0']}'",
        "sp8": "no tag tracks it",
        "twin0": "follows",
        "analyser": "a sample that is held",
        "load": "no sign of being set",
    }.items():
        assert re.search(rf"- {tags[name]} .*{role}", path.read_text(encoding="utf-8"))
    assert set(with_optimize(path).optimize.decisions) == {tags[f"sp{loop}"] for loop in range(9)}


def test_names_do_not_overrule_behaviour():
    misleading = {"sp0": "outlet level", "sp1": "load", "pv0": "speed SP", "op0": "valve", "twin0": "T in bed"}
    kinds = guess_kinds(plant(1, loops=2).rename(columns=misleading | {"load": "steam flow"}), {}, True)
    assert [kinds[name][0] for name in misleading.values()] == ["decision"] * 2 + ["consequence"] * 3
    assert kinds["steam flow"][0] == "condition"


def test_a_loop_around_the_target_keeps_its_valve(tmp_path):
    frame = plant(2, loops=1)[["sp0", "pv0", "op0", "load"]].rename(columns={"op0": "valve", "load": "air flow"})
    assert list(with_optimize(started(tmp_path, frame, "pv0")).optimize.decisions) == ["sp0"]


def test_without_loops_neither_an_analyser_nor_a_coarse_reading_is_proposed():
    rng = np.random.default_rng(0)
    tags = {"x": steps(rng, 3000, 50), "test": sampled(rng.normal(size=3000), 20)}
    tags |= {"water": sampled(wander(rng, 3000), 10), "coarse": wander(rng, 3000).round()}
    kinds = guess_kinds(pd.DataFrame(tags), {}, True)
    assert [name for name in tags if kinds[name][0] == "decision"] == ["x", "test"]


def test_a_number_that_a_category_fixes_is_not_proposed(tmp_path):
    frame = reactor()
    frame["loading"] = 1.5 + frame["catalyst"].factorize()[0] ** 2
    path = started(tmp_path, frame, ["yield", "waste"])
    assert "a property of 'catalyst'" in prose(path)
    assert set(with_optimize(path).optimize.decisions) == {"T", "P", "feed", "catalyst"}


def test_odd_names_stay_themselves(tmp_path):
    names = ["NO", "1e3", "007", "a: b #c", "=1+1", "TI-101:PV °C", "[x], {y}", 'it\'s "so"', "null", "*a", "Yield (%)"]
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (80, len(names))), columns=names)
    study = with_optimize(started(tmp_path, frame, "Yield (%)"))
    assert {*study.data.inputs, *study.data.targets} == set(names)
    assert set(study.optimize.decisions) < set(names)


@pytest.mark.parametrize("target", ["3", 3, "column_3"])
def test_without_a_header_the_target_goes_by_position(tmp_path, target):
    path = started(tmp_path, reactor()[["T", "P", "yield"]], target, header=False)
    assert load_study(path).data.targets == ("column_3",)


@pytest.mark.parametrize("targets", [[], ["yeild"], ["99"]])
def test_a_wrong_or_missing_target_lists_the_columns(tmp_path, targets):
    with pytest.raises(InputError, match="'T', 'P', 'feed', 'catalyst', 'yield', 'waste'"):
        started(tmp_path, reactor(), targets)
    assert not (tmp_path / "study.yaml").exists()


@pytest.mark.slow
def test_the_command_takes_settings_and_replaces_a_study_only_by_force(tmp_path):
    reactor().to_csv(tmp_path / "run [1].csv", index=False)
    (path := tmp_path / "study.yaml").write_text("mine")
    arguments = ["init", "run [1].csv", "--target", "yield", "--set", "model.epochs=7", "--set", "data.ignore=waste"]
    refused = command(*arguments, cwd=tmp_path)
    assert (refused.returncode, path.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert command(*arguments, "--force", cwd=tmp_path).returncode == 0
    study = load_study(path)
    assert (study.model.epochs, set(load_table(study).roles.inputs)) == (7, {"T", "P", "feed", "catalyst"})


@pytest.mark.parametrize("header", ["level", "Level (%)"])
def test_the_target_may_be_in_a_second_table_and_needs_no_unit(tmp_path, header):
    frame = tank()
    frame[["stamp", "level"]][::10].to_csv(tmp_path / "lab.csv", index=False, header=["stamp", header])
    path = started(tmp_path, frame.drop(columns="level"), "level", join=tmp_path / "lab.csv")
    assert load_table(load_study(path)).table.frame[header].count() == 150


def real_study(real_data, folder, name):
    pattern, targets = REAL[name]
    return setpoint.init(real_data / name / pattern, targets, output=folder / f"{name}.yaml")


@pytest.mark.parametrize(
    ("name", "order", "left_out", "said"),
    [
        ("gas-turbine", "ordered", [], "5 files are pooled"),
        ("sru", "ordered", [], "interpolated"),
        ("steamgen", "ordered", ["column_1"], "a clock"),
        ("cascaded-tanks", "ordered", ["Ts"], "pinned at the highest"),
        ("wgs", "group", ["Total # of Data"], "Little can be learnt"),
        ("debutanizer", "ordered", [], "history matters"),
        ("suzuki-reizman", None, ["ton", "NAME"], "computable from 'yld'"),
        ("stackloss", None, [], "out of fold"),
        ("solar-thermal", "time", ["Temperatur Sensor 5 [ °C]", "Systemdatum", "Systemzeit"], "3 gaps"),
        ("coal-unit-idaes", "time", [], "1LDC-GROSS-MW"),
    ],
)
@pytest.mark.slow
def test_real_tables_pass_init_and_check_as_they_are(real_data, tmp_path, name, order, left_out, said):
    path = real_study(real_data, tmp_path, name)
    data = load_study(path).data
    assert [key for key in ("time", "ordered", "group") if getattr(data, key)] == ([order] if order else [])
    assert not set(left_out) & set(data.inputs)
    assert all(text in prose(path) for text in (said, *left_out))
    with_optimize(path)
    assert setpoint.check(path, out=tmp_path / "out").summary["inputs"] == list(data.inputs)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_real_tables_pass_init_and_run_as_they_are(real_data, project, tmp_path, name):
    cheap = [f"model.{key}={value}" for key, value in (QUICK | {"epochs": 20, "members": 2}).items()]
    result = setpoint.run(real_study(real_data, tmp_path, name), overrides=[*cheap, "search.method=none"], workers=1)
    metrics = result.summary["metrics"]
    assert len(metrics) == len(REAL[name][1])
    assert all(np.isfinite(scores["rmse"]) for scores in metrics.values())


def test_a_target_may_be_given_without_its_unit_unless_that_leaves_two(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 4))
    frame = pd.DataFrame(x, columns=["SO2 rein [mg/m³]", "Kalk (t/h)", "Kalk (%)", "pH"])
    with pytest.raises(InputError, match="no column 'Kalk'"):
        started(tmp_path, frame, "Kalk")
    assert list(load_study(started(tmp_path, frame, "so2 rein")).data.targets) == ["SO2 rein [mg/m³]"]


def test_tags_are_shown_with_their_descriptions(tmp_path):
    header = [["FC201.PV", "AI301.PV", "AI400.PV"], ["Lime flow", "Slurry pH", "SO2 out"], ["t/h", "-", "ppm"]]
    frame = pd.DataFrame([*header, *np.random.default_rng(0).normal(size=(60, 3)).tolist()])
    assert re.search(
        r"FC201\.PV +# Lime flow, \S+ to \S+ t/h", started(tmp_path, frame, "SO2 out", False).read_text("utf-8")
    )
