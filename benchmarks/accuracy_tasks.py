"""Sixteen prediction tasks on the public data sets in the folder that SETPOINT_DATA names."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

WARM_UP = 100


@dataclass(frozen=True)
class Task:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    targets: list[str]
    ordered: bool = False
    grouped: bool = False  # by the column `group`
    delay: int = 0  # rows until a measured target is known; 0 for never
    warm_up: int = WARM_UP  # ordered test rows that are given, and not scored

    @property
    def inputs(self) -> list[str]:
        return [name for name in self.train if name not in (*self.targets, "group")]

    @property
    def scored(self) -> slice:
        return slice(self.warm_up if self.ordered else 0, None)

    def error(self, target: str, predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((self.test[target].to_numpy() - predicted)[self.scored] ** 2)))

    def cut(self, share: float = 0.75) -> "Task":
        """Its training rows, parted again: by time, by group, or as they lie."""
        rows = self.train
        if self.grouped:
            groups = rows["group"].unique()
            held = rows["group"].isin(np.random.default_rng(0).choice(groups, int(len(groups) * (1 - share)), False))
            return replace(self, train=rows[~held], test=rows[held])
        end = int(len(rows) * share)
        warm_up = min(self.warm_up, end // 3)
        return replace(self, train=rows[:end], test=rows[end - warm_up * self.ordered :], warm_up=warm_up)


def tasks() -> Iterator[Task]:
    folder = Path(os.environ["SETPOINT_DATA"])

    def whole(name: str, table: pd.DataFrame, targets: str, **options: bool) -> Task:
        return Task(name, table, table[:0], targets.split(","), **options)

    def series(name: str, file: str, columns: str, targets: str, title: int = 0) -> Task:
        table = pd.DataFrame(np.loadtxt(folder / file, skiprows=title), columns=columns.split())
        return whole(name, table.drop(columns="t", errors="ignore"), targets, ordered=True).cut(0.7)

    files = sorted(folder.glob("suzuki-reizman/*.csv"))
    runs = pd.concat(pd.read_csv(file, skiprows=[1]).assign(case="ABCD"[n]) for n, file in enumerate(files))
    yield whole("suzuki", runs.drop(columns=["NAME", "ton"]).sample(frac=1, random_state=0), "yld").cut()

    shift = pd.read_csv(folder / "wgs/wgs.csv").iloc[:, 1:].copy()
    shift["group"] = shift.groupby(list(shift.loc[:, :"CaO"])).ngroup()
    yield whole("wgs", shift, "CO Conversion", grouped=True).cut()

    years = [pd.read_csv(file) for file in sorted(folder.glob("gas-turbine/gt_*.csv"))]
    early, late = pd.concat(years[:3]), pd.concat([years[2][-WARM_UP:], *years[3:]])
    yield (turbine := Task("turbine", early, late, ["CO", "NOX"], ordered=True))
    yield replace(turbine, name="turbine-lab", delay=24)

    column = series("debutanizer", "debutanizer/debutanizer_data.txt", "u1 u2 u3 u4 u5 u6 u7 butane", "butane")
    yield column
    yield replace(column, name="debutanizer-lab", delay=8)
    yield series("sru", "sru/SRU_data.txt", "u1 u2 u3 u4 u5 h2s so2", "h2s,so2", title=1)
    signals = "t fuel air level_ref load pressure oxygen level steam"
    yield (boiler := series("steamgen", "steamgen/steamgen.dat", signals, "pressure,oxygen,level,steam"))
    every_fifth = boiler.train.drop(columns=["level", "steam"])[:1200:5]
    yield whole("steamgen-short", every_fifth, "pressure,oxygen", ordered=True).cut()

    rig = pd.read_csv(folder / "cascaded-tanks/dataBenchmark.csv")
    first, second = (pd.DataFrame({"pump": rig[f"u{record}"], "level": rig[f"y{record}"]}) for record in ("Est", "Val"))
    yield Task("tanks", first, second, ["level"], ordered=True)

    hours = pd.read_csv(folder / "kamyr/kamyr-digester.csv").iloc[:, 1:].rename(columns=str.strip).ffill().bfill()
    yield (digester := whole("kamyr", hours, "Y-Kappa", ordered=True).cut(0.7))
    yield replace(digester, name="kamyr-lab", delay=2)
    furnace = pd.read_csv(folder / "gas-furnace/gas-furnace.csv", names=["gas", "co2"])
    yield whole("furnace", furnace, "co2", ordered=True).cut(0.67)
    first, second = (pd.read_csv(folder / f"tclab/TCLab_{record}_data.txt") for record in ("train", "test"))
    yield Task("heater", first.loc[::5, ["Q1", "T1"]], second.loc[::5, ["Q1", "T1"]], ["T1"], ordered=True, warm_up=20)

    reactor = pd.read_csv(folder / "ldpe/LDPE.csv", index_col=0).drop(columns=["LCB", "SCB"])
    yield Task("ldpe", reactor[:38], reactor[38:], ["Conv", "Mn", "Mw"])
    cubes = pd.read_csv(folder / "concrete/cement_strength.txt")
    cubes["group"] = cubes.groupby(list(cubes.columns[:7])).ngroup()
    yield whole("concrete", cubes, "csMPa", grouped=True).cut()
