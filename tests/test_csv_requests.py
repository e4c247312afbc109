import json
from dataclasses import replace

import mlflow.pyfunc
import numpy as np
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from support import model, reactor

from setpoint.tracking.flavour import describe_for_mlflow

LEVELS = ("None", "NA", "01", "1", "null", "1.50", "2")


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Each level adds 10 to the yield of the one before."""
    codes = np.arange(280) % len(LEVELS)
    frame = reactor(280).assign(catalyst=np.array(list("ABCDEFG"))[codes])
    frame["yield"] = 10 * codes + frame["P"] + frame["T"] / 1000
    data = {"targets": ["yield"], "inputs": ["P", "catalyst"]}
    predictor = model(frame, data, model={"kind": "linear", "members": 1}, search={"folds": 2}).predictor
    predictor = replace(predictor, columns=replace(predictor.columns, levels={"catalyst": LEVELS}))
    predictor.save(folder := tmp_path_factory.mktemp("served") / "model")
    describe_for_mlflow(predictor, folder, "0" * 32)
    served = mlflow.pyfunc.load_model(str(folder))

    def ask(text, content_type="text/csv"):
        answer = scoring_server.invocations(text, content_type, served, served.metadata.get_input_schema())
        return json.loads(answer.response)["predictions"]

    return ask


@pytest.mark.parametrize("cells", [["None", "NA", "null"], ["01", "1"], ["1.50", 2.0], ["1", None, "N/A"]], ids=str)
def test_csv_predicts_the_same_as_json(ask, cells):
    answer = ask("P,catalyst\n" + "".join(f"5,{cell or ''}\n" for cell in cells))
    records = [{"P": 5, "catalyst": cell} for cell in cells]
    assert answer == ask(json.dumps({"dataframe_records": records}), "application/json")
    assert answer[0]["yield"] == pytest.approx(10 * LEVELS.index(cells[0]) + 5, abs=1)


def test_a_number_may_still_be_missing(ask):
    assert ask("P,catalyst\nNA,NA\n")[0]["yield"] == pytest.approx(15, abs=1)


def test_a_broken_table_is_a_bad_request(ask):
    with pytest.raises(MlflowException, match="valid CSV"):
        ask('P,catalyst\n5,"A\n')
