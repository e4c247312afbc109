"""`run`, `trial` and `verify` as a user calls them."""

import re

import pytest
from support import command, write_study
from trial_logs import ASKED, DATA, Column

import setpoint
from setpoint.tracking.store import Store
from setpoint.trials.plan import TrialPlan

pytestmark = pytest.mark.slow
LABEL = "<b>Reflux</b>"


@pytest.fixture(scope="module")
def campaign(project_folder):
    """The study, and the results of `trial` and `verify` with what each printed."""
    folder, data = project_folder / "column", DATA | {"labels": {"reflux": LABEL}, "units": {"steam": "t/h"}}
    sections = {"model": {"kind": "linear"}, "optimize": ASKED | {"constraints": ["impurity <= 6.5"]}}
    study = write_study(folder, Column().table(), data, "column", **sections)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project_folder)
        setpoint.run(study, out=folder / "run")
        planning = command(
            "trial", study, "--model", folder / "run", "--start", "2025-03-10 06:00", "--out", folder / "plan"
        )
        assert planning.returncode == 0, planning.stderr
        plan = setpoint.Result(folder / "plan")
        Column().after(TrialPlan(**plan.summary["trial"])).to_csv(folder / "table.csv", index=False)
        verifying = command("verify", study, "--trial", plan.folder, "--out", folder / "verdict")
        assert verifying.returncode == 0, verifying.stderr
    return study, plan, setpoint.Result(folder / "verdict"), planning.stdout, verifying.stdout


def test_the_commands_say_what_to_do_and_what_came_of_it(campaign):
    _, plan, verdict, planning, verifying = campaign
    assert plan.table("trial")["start"][0] == "2025-03-10 06:00"
    assert "Stop if 3 readings in a row show that impurity is above 6.5" in planning
    assert verdict.summary["verdict"] == "confirmed"
    assert re.search(r"steam: 2\.\d+ t/h better .*; promised 2\.\d+ t/h better", verifying)


def test_both_are_runs_in_mlflow(campaign, project):
    _, plan, verdict, *_ = campaign
    planned, verified = (Store.open().client.get_run(each.run_id) for each in (plan, verdict))
    assert planned.data.metrics["promised.steam"] == pytest.approx(verified.data.metrics["promised.steam"])
    assert verified.data.metrics["gain.steam"] == pytest.approx(verdict.summary["gains"]["steam"]["gain"])
    assert verified.data.params["trial_run"] == plan.run_id and "confirmed" in verified.info.run_name


def test_a_verdict_never_replaces_its_plan_and_needs_one(campaign, project):
    study, plan, verdict, *_ = campaign
    with pytest.raises(setpoint.InputError, match=r"summary\.json"):
        setpoint.verify(study, plan, out=plan.folder)
    with pytest.raises(setpoint.InputError, match="no plan is there"):
        setpoint.verify(study, verdict.folder)
    assert (plan.folder / "trial.csv").exists()


def test_with_nothing_to_try_there_is_no_sheet(campaign, project):
    study, plan, *_ = campaign
    result = setpoint.trial(study, plan.folder.parent / "run", overrides=["optimize.decisions.reflux=[5, 6]"])
    assert (result.status, result.table("trial")) == ("no_recommendation", None)
    assert "advice is to stay" in result.summary["refusal"]


def test_each_page_prints_on_one_sheet_and_fits_a_phone(campaign, browser):
    _, plan, verdict, *_ = campaign
    for file, said in ((plan.folder / "trial.html", "2025-03-10 06:00"), (verdict.folder / "report.html", "Confirmed")):
        page, errors = browser.new_page(), []
        page.on("pageerror", errors.append)
        page.goto(file.as_uri())
        assert said in page.inner_text("body") and LABEL in page.inner_text("body")
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1
        page.set_viewport_size({"width": 390, "height": 844})
        page.reload()
        assert (page.evaluate("document.documentElement.scrollWidth"), errors) == (390, [])
        page.close()
