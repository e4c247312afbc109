import os
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from report_content import make_content, make_effects, make_front, make_target

from setpoint.common.captions import Captions
from setpoint.report import style
from setpoint.report.canvas import drawing
from setpoint.report.front_pictures import front_pictures
from setpoint.report.pictures import pictures


def texts(svg):
    return ["".join(element.itertext()) for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.filterwarnings("error")
def test_pictures_are_small_and_show_any_name_as_it_is():
    name = r"<b>& $\oops_$ 温度"
    targets, effects = [make_target(f"{name}\x07", rows=20_000, stamps=True)], make_effects([name])
    front = make_front([name, "cost"])
    content = make_content(front=front, targets=targets, local_effects=effects, ordered=True)
    drawn = pictures(content, dict.fromkeys([name, "cost"], (0, 100)))
    assert set(drawn) == {"front-1.svg", "figures/parity-1.svg", "figures/time-1.svg", "figures/inputs-1.svg"}
    assert all(any(name in text for text in texts(svg)) for svg in drawn.values())
    assert name in texts(drawn["figures/inputs-1.svg"])
    assert "2024-Jan" in texts(drawn["figures/time-1.svg"])
    assert max(map(len, drawn.values())) < 160_000


def test_pictures_repeat_exactly_and_neither_take_nor_change_the_users_settings():
    content = make_content(front=None)
    first = pictures(content, {})
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red", "svg.fonttype": "path"}):
        assert pictures(content, {}) == first
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_a_target_that_is_predicted_by_chance_gets_no_picture_of_its_inputs():
    content = make_content(front=None, local_effects=make_effects(["T"]))
    assert "figures/inputs-1.svg" in pictures(content, {})
    assert "figures/inputs-1.svg" not in pictures(replace(content, targets=[replace(make_target(), no_skill=True)]), {})


def front_picture(content, shared):
    with drawing():
        return next(front_pictures(content, shared))


def test_points_beyond_the_shared_axes_are_counted_and_shown_on_the_runs_own():
    front = make_front(["X", "cost"], scenarios=3, size=20)
    captions = Captions({"load": "Unit load", "X": "Conversion"}, {"load": "MW", "X": "%"})
    shared, close = front_picture(make_content(front=front, captions=captions), {"X": (0, 50), "cost": (0, 100)}).axes
    beyond = sum((points["X"] > 50).sum() for points in front.points)
    assert shared.get_xlim() == (0, 50) and f"{beyond} of 60 points" in shared.get_title("right")
    assert sum(len(line.get_xdata()) for line in shared.lines if line.get_marker() == "x") == beyond > 0
    assert sum(len(line.get_xdata()) for line in close.lines) == 60 and close.get_xlim()[1] > 85
    assert shared.get_xlabel() == "Conversion (%)\nhigher is better"
    assert [text.get_text() for text in close.get_legend().texts][:3] == [f"Unit load = {n} MW" for n in (0, 100, 200)]


def test_one_objective_and_many_scenarios_get_a_picture_with_every_champion():
    shared, close = front_picture(make_content(front=make_front(["X"], scenarios=14, size=100)), {"X": (0, 100)}).axes
    assert [line.get_ydata()[0] for line in shared.lines if line.get_marker() == "*"] == list(range(14))
    assert close.get_legend().get_title().get_text() == "10 of the 14 scenarios" and not shared.get_title("right")


def test_a_refused_scenario_is_named_and_leaves_the_others_their_colours():
    front = make_front(["X", "cost"], scenarios=2, size=5)
    setpoints = [replace(front.champions[0], scenario={"load": -5.0}), *front.champions]
    _, own = front_picture(make_content(front=front, setpoints=setpoints), {"X": (0, 100), "cost": (0, 100)}).axes
    assert own.get_legend().texts[0].get_text() == "load = -5: no advice"
    assert [line.get_color() for line in own.lines if line.get_marker() == "*"][:2] == style.SERIES[1:3]


@pytest.mark.slow
def test_without_a_home_the_font_list_is_kept_for_the_next_run(tmp_path):
    (home := tmp_path / "home").touch()
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    variables |= {"HOME": str(home), "USERPROFILE": str(home), "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", "import setpoint.report.pictures"], env=variables, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert list(tmp_path.glob("setpoint*/matplotlib/fontlist-*.json"))
