"""A real gas turbine, trained on 2011-12 and replayed month by month: `replay.py [--set KEY=VALUE]...`.

It needs SETPOINT_DATA. Measurements arrive 24 rows late. `live` predicts each month, and `retrain` then decides. Beside
them, a new model is trained from scratch each month, on all rows so far.
The files have no stamps, so a month is a twelfth of a year's rows.
"""

import argparse
import os
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import setpoint

TARGETS, TRAINING_YEARS = ["CO", "NOX"], (2011, 2012)
STUDY = """\
name: turbine
data: {path: log.csv, ordered: true, targets: [CO, NOX], target_delay: 24}
"""
CHEAP = ["model.kind=ridge", "model.members=1"]


def months(folder: Path) -> pd.DataFrame:
    years = {int(file.stem[-4:]): pd.read_csv(file) for file in sorted(folder.glob("gas-turbine/gt_*.csv"))}
    dated = [rows.assign(year=year, month=np.arange(len(rows)) * 12 // len(rows) + 1) for year, rows in years.items()]
    return pd.concat(dated, ignore_index=True)


def replay(table: pd.DataFrame, overrides: list[str]) -> tuple[dict[str, pd.DataFrame], Counter[str]]:
    """Each arm's predictions for the rows after the training years, and the decisions."""
    study, log, later = Path("study.yaml"), table.drop(columns=["year", "month"]), ~table["year"].isin(TRAINING_YEARS)
    study.write_text(STUDY, encoding="utf-8")
    log[~later].to_csv("log.csv", index=False)
    result = setpoint.retrain(study, overrides=overrides, workers=1)
    scratch, decisions = result.model, Counter[str]()
    setpoint.live(study, once=True, overrides=overrides)
    from_scratch = []
    for (year, month), rows in table[later].groupby(["year", "month"]):
        so_far = log[: rows.index[-1] + 1]
        log.loc[rows.index].to_csv("log.csv", mode="a", header=False, index=False)
        live = setpoint.live(study, once=True, overrides=overrides)
        from_scratch.append(scratch.predict(so_far).loc[rows.index])
        if len(so_far) < len(log):
            summary = setpoint.retrain(study, overrides=overrides, workers=1, out="decided").summary
            decisions[summary["decision"]] += 1
            drifted = [each["column"] for each in summary["drift"] if each["status"] == "drifted"]
            print(f"{year}-{month:02}: {summary['decision']}. {summary['reason']} Drifted: {drifted}", flush=True)
            scratch = setpoint.run(study, overrides=[*overrides, "name=scratch"], workers=1, out="scratch").model
    logged = pd.read_csv(live.folder / "log.csv")
    assert len(logged) == len(table)
    return {"retrain": logged[later], "from scratch": pd.concat(from_scratch)}, decisions


def scores(table: pd.DataFrame, arms: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for target in TARGETS:
        later = table.loc[arms["retrain"].index]
        for year, own in [*later.groupby("year"), ("all", later)]:
            y, row = own[target], {"target": target, "year": year}
            for name, predicted in arms.items():
                expected, low, high = (predicted.loc[own.index, target + end] for end in ("", "_low", "_high"))
                row |= {
                    f"RMSE, {name}": np.sqrt(np.mean((y - expected) ** 2)),
                    f"coverage, {name}": y.between(low, high).mean(),
                }
            rows.append(row)
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", metavar="KEY=VALUE", help=f"in place of {' '.join(CHEAP)}")
    overrides, table = parser.parse_args().set or CHEAP, months(Path(os.environ["SETPOINT_DATA"]))
    with TemporaryDirectory() as folder, chdir(folder):
        arms, decisions = replay(table, overrides)
    print(f"\n{' '.join(overrides)}: {dict(decisions)}")
    print(scores(table, arms).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
