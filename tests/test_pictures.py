import os
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from report_content import make_content, make_effects, make_front, make_target

from setpoint.report.pictures import pictures


def texts(svg):
    return ["".join(element.itertext()) for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.filterwarnings("error")
def test_pictures_are_small_and_show_any_name_as_it_is():
    name = r"<b>& $\oops_$ 温度"
    targets, effects = [make_target(f"{name}\x07", rows=20_000, stamps=True)], make_effects([name])
    front = make_front([name, "cost"])
    drawn = pictures(make_content(front=front, targets=targets, local_effects=effects, ordered=True))
    assert set(drawn) == {"front-1.svg", "parity-1.svg", "time-1.svg", "inputs-1.svg"}
    assert all(any(name in text for text in texts(svg)) for svg in drawn.values())
    assert name in texts(drawn["inputs-1.svg"])
    assert "2024-Jan" in texts(drawn["time-1.svg"])
    assert max(map(len, drawn.values())) < 160_000


def test_pictures_repeat_exactly_and_neither_take_nor_change_the_users_settings():
    content = make_content(front=None)
    first = pictures(content)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red", "svg.fonttype": "path"}):
        assert pictures(content) == first
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_a_target_that_is_predicted_by_chance_gets_no_picture_of_its_inputs():
    content = make_content(front=None, local_effects=make_effects(["T"]))
    assert "inputs-1.svg" in pictures(content)
    assert "inputs-1.svg" not in pictures(replace(content, targets=[replace(make_target(), no_skill=True)]))


@pytest.mark.slow
def test_without_a_home_the_font_list_is_kept_for_the_next_run(tmp_path):
    (home := tmp_path / "home").touch()
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    variables |= {"HOME": str(home), "USERPROFILE": str(home), "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", "import setpoint.report.pictures"], env=variables, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert list(tmp_path.glob("setpoint*/matplotlib/fontlist-*.json"))
