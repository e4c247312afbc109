"""How soon `suggest` finds the best run of a reaction screen in which every combination is known.

`screens.py simulated [CAMPAIGNS]` takes a new made-up screen for each campaign. `screens.py real [CAMPAIGNS]` reads
`reaction-screens` in the folder that `SETPOINT_DATA` names. A campaign is five random runs and seven sheets of five.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from simulated_screens import simulated_screen

from setpoint import Study
from setpoint.experiments.proposal import propose

BATCH, SHEETS = 5, 7
DESCRIPTORS = {
    "Base_SMILES": "base_dft.csv",
    "Ligand_SMILES": "ligand-random_dft.csv",
    "Solvent_SMILES": "solvent_dft.csv",
}


@dataclass(frozen=True)
class Screen:
    runs: pd.DataFrame
    descriptors: dict[str, Path] = field(default_factory=dict)

    def study(self, seed: int) -> Study:
        decisions = {
            name: {"values": sorted(set(cells.tolist()))} for name, cells in self.runs.drop(columns="yield").items()
        }
        for name, path in self.descriptors.items():
            decisions[name]["descriptors"] = str(path)
        return Study(
            seed=seed, data={"targets": "yield"}, optimize={"decisions": decisions, "objectives": {"yield": "max"}}
        )

    def campaign(self, seed: int) -> dict[str, float]:
        """Regret is the screen's best yield less the best so far. A combination that the screen lacks yields 0."""
        study, table, inside = self.study(seed), self.runs.sample(BATCH, random_state=seed), []
        yields, start = self.runs.set_index(list(study.optimize.decisions))["yield"], time.process_time()
        for _ in range(SHEETS):
            proposal = propose(study, table, BATCH)
            new = yields.reindex(pd.MultiIndex.from_frame(proposal.sheet[yields.index.names]), fill_value=0)
            for run, reading in zip(proposal.summary.suggestions, new, strict=True):
                inside += [ends["low"] <= reading <= ends["high"] for ends in run["targets"].values()]
            table = pd.concat([table, new.reset_index().astype(table.dtypes)], ignore_index=True)
        seconds = (time.process_time() - start) / SHEETS
        regret = yields.max() - table["yield"].cummax().to_numpy()[2 * BATCH - 1 :: BATCH]
        return {
            "mean regret": regret.mean(),
            "after 40 runs": regret[-1],
            "by chance": np.mean([_regret_by_chance(yields.to_numpy(), BATCH * (2 + each)) for each in range(SHEETS)]),
            "in interval": np.mean(inside) if inside else np.nan,
            "seconds a sheet": seconds,
        }


def _regret_by_chance(yields: np.ndarray, runs: int) -> float:
    """The expectation, for runs that are drawn with replacement."""
    return yields.max() - np.sort(yields) @ np.diff(np.linspace(0, 1, len(yields) + 1) ** runs)


def report(name: str, campaigns: Iterable[dict[str, float]]) -> None:
    table = pd.DataFrame(campaigns)
    print(
        f"{name}:", ", ".join(f"{key} {each.mean():.2f} ± {each.sem():.2f}" for key, each in table.items()), flush=True
    )


def real(seeds: range) -> None:
    folder = Path(os.environ["SETPOINT_DATA"]).resolve() / "reaction-screens"
    screens = {
        name: Screen(pd.read_csv(folder / f"{name}.csv").drop(columns="entry"))
        for name in ("direct_arylation", "aryl_amination")
    }
    files = {name: folder / file for name, file in DESCRIPTORS.items()}
    screens["direct_arylation with descriptors"] = replace(screens["direct_arylation"], descriptors=files)
    for name, screen in screens.items():
        report(name, map(screen.campaign, seeds))


def simulated(seeds: range) -> None:
    def campaign(seed: int, described: bool) -> dict[str, float]:
        runs, descriptors = simulated_screen(seed)
        with tempfile.TemporaryDirectory() as folder:
            files = {name: Path(folder, f"{name}.csv") for name in descriptors if described}
            for name, path in files.items():
                descriptors[name].to_csv(path, index=False)
            return Screen(runs, files).campaign(seed)

    report("simulated", (campaign(seed, False) for seed in seeds))
    report("simulated with descriptors", (campaign(seed, True) for seed in seeds))


if __name__ == "__main__":
    {"real": real, "simulated": simulated}[sys.argv[1]](range(int(sys.argv[2]) if sys.argv[2:] else 30))
