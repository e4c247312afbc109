"""Whether suggested runs find the front sooner than space-filling ones: `suggest.py [SEEDS [NAME...]]`.

Each example's own question is asked of its simulator. Both campaigns start from the same eight Sobol runs; `suggest`
sees noisy readings, and both are scored on the truth.
"""

import sys
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
from scipy.stats import qmc

from setpoint.decision.ranking.hypervolume import hypervolume
from setpoint.examples import catalog
from setpoint.experiments.observations import Observations, read_experiments
from setpoint.experiments.proposal import propose
from setpoint.study.loading import load_study

START, ROUNDS, BATCH = 8, 5, 8


class Bench:
    def __init__(self, name: str) -> None:
        self.simulator = catalog.simulator(name)
        path = Path(self.simulator.__file__).with_name("study.yaml")
        self.study = study = load_study(path, ["data.time=null", "data.group=[]", "model={}"])
        sample = self.simulator.sample()[[*self.simulator.INPUTS, *self.simulator.NOISE]]
        experiment_table = read_experiments(study, study.data, study.optimize, sample)
        self.spec = Observations.of(experiment_table, study.data).spec
        self.best = []
        for points in self.points(self.sobol(2**17, 0, overshoot=0.1)):
            front = points[moocore.is_nondominated(points)]
            reference = front.max(axis=0) + 0.1 * np.ptp(front, axis=0)
            self.best.append((reference, hypervolume(front, reference, np.ones(len(reference)))))

    def sobol(self, count: int, seed: int, overshoot: float = 0.0) -> pd.DataFrame:
        """The scenarios take turns, each with a sequence of its own."""
        spec, parts = self.spec, []
        low, high = np.array([(variable.low, variable.high) for variable in spec.variables]).T
        for place, scenario in enumerate(spec.scenarios):
            turns = np.arange(place, count, len(spec.scenarios))
            unit = qmc.Sobol(len(low), rng=1000 * place + seed).random_base2(count.bit_length())[: len(turns)]
            raw = spec.rows(low + (high - low) * np.clip(unit + overshoot * (2 * unit - 1), 0, 1), scenario)
            parts.append(pd.DataFrame(spec.columns.named(raw), index=turns))
        return pd.concat(parts).sort_index()

    def points(self, runs: pd.DataFrame) -> list[np.ndarray]:
        """For each scenario, the true costs of its runs that truly meet the limits."""
        spec, y = self.spec, self.simulator.truth(runs)[list(self.spec.targets)].to_numpy()
        values = spec.values(spec.columns.raw(runs), y)
        met = sum((spec.excess(text, values) for text in spec.section.constraints), np.zeros(len(y))) == 0
        own = [(runs[list(s.given)] == list(s.given.values())).all(axis=1).to_numpy() for s in spec.scenarios]
        return [(spec.scores(values) * spec.signs)[met & rows] for rows in own]

    def share(self, runs: pd.DataFrame) -> float:
        """Of the true front's hypervolume, averaged over the scenarios."""
        pairs = zip(self.points(runs), self.best, strict=True)
        return np.mean([hypervolume(p, ref, np.ones(len(ref))) / best if len(p) else 0 for p, (ref, best) in pairs])

    def measured(self, runs: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        truth, limits = self.simulator.truth(runs), self.spec.columns.limits
        noisy = {name: truth[name] + rng.normal(0, noise, len(runs)) for name, noise in self.simulator.NOISE.items()}
        return runs.assign(**{name: readings.clip(*limits(name)) for name, readings in noisy.items()})

    def campaign(self, seed: int) -> pd.Series:
        rng, total, inside = np.random.default_rng(seed), START + ROUNDS * BATCH, []
        filling = self.sobol(2 * total, seed)
        table = self.measured(filling[:START], rng)
        for _ in range(ROUNDS):
            proposal = propose(self.study.model_copy(update={"seed": seed}), table, BATCH)
            new = self.measured(proposal.sheet.astype(float), rng)
            for place, run in enumerate(proposal.summary.suggestions):
                inside += [ends["low"] <= new[name][place] <= ends["high"] for name, ends in run["targets"].items()]
            table = pd.concat([table, new], ignore_index=True)
        scores = {}
        for runs in (total // 2, total):
            ours, theirs = self.share(table[:runs]), self.share(filling[: 2 * runs])
            scores |= {f"suggest {runs}": ours, f"Sobol {2 * runs}": theirs, f"{runs} reach {2 * runs}": ours >= theirs}
        met = sum(map(len, self.points(table[START:]))) / (total - START)
        return pd.Series(scores | {"in limits": met, "in interval": np.mean(inside)}, dtype=float)


if __name__ == "__main__":
    for example in sys.argv[2:] or ("catalyst", "fgd"):
        bench = Bench(example)
        seeds = pd.DataFrame(bench.campaign(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 5))
        print(example, ", ".join(f"{key} {value:.3f}" for key, value in seeds.mean().items()), flush=True)
