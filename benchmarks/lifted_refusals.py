"""Whether a refusal gives way to right advice after one trial: `lifted_refusals.py [FIRST_SEED LAST_SEED [HABIT...]]`.

The study asks for the least lime that keeps SO2 within its limit. Advice is right if the limit holds in 90% of the
coming readings, its interval holds their mean, and it takes no more lime than the plant stood at.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from trial_plants import LOGGED, ROWS, START, STEP
from trials import planned, trained, verified
from troubled_parts import moves, wander

from setpoint.decision.explanation.advice import Advice, rank_fronts
from setpoint.decision.ranking.fronts import solve
from setpoint.preflight import load_table
from setpoint.study.schema import Study
from setpoint.trials.posing import problem_now

GAIN, USUAL, LIMIT, NOISE, COMING = -20, 100, 135, 2, 40
# The lime that was given, from the load, the SO2 that would be read with 5 of it, and an operator's whim from -1 to 1.
HABITS: dict[str, Callable[[float, float, float], float]] = {
    "constant": lambda load, so2, whim: 5.0,
    "metered": lambda load, so2, whim: 5.0,
    "ratio": lambda load, so2, whim: load / 20,
    "timid": lambda load, so2, whim: 5 + 0.004 * whim,
    "controller": lambda load, so2, whim: 5 + 0.02 * (so2 - USUAL),
}


@dataclass
class Scrubber:
    habit: str
    load: np.ndarray
    upset: np.ndarray  # of the SO2, with the noise
    whims: np.ndarray
    meter: np.ndarray
    time_constant: float
    dead_time: int

    @classmethod
    def drawn(cls, habit: str, rng: np.random.Generator) -> "Scrubber":
        load = 100 + 8 * wander(rng, ROWS, 30)
        upset = 0.5 * (load - 100) + 4 * wander(rng, ROWS, 400) + rng.normal(0, NOISE, ROWS)
        meter = rng.normal(0, 0.02, ROWS) * (habit == "metered")
        return cls(habit, load, upset, moves(rng, ROWS, -1, 1, 200), meter, rng.uniform(1, 10), rng.integers(1, 4))

    def study(self) -> Study:
        is_declared = self.habit in ("constant", "metered", "timid")
        return Study(
            data={"targets": ["so2"], "time": "time"},
            model={"kind": "linear", "gains": {"lime": {"so2": "negative"}} if self.habit == "controller" else {}},
            optimize={"decisions": {"lime": [2, 8] if is_declared else "auto"}, "objectives": {"lime": "min"}}
            | {"constraints": [f"so2 <= {LIMIT}"], "population": 40, "generations": 20},
        )

    def table(self, sheet: pd.DataFrame | None = None) -> pd.DataFrame:
        """The log, and then the trial in manual."""
        manual = np.full(LOGGED, np.nan)
        if sheet is not None:
            ends = (pd.to_datetime(sheet["end"]) - START) // STEP
            manual = np.full(ends.iloc[-1], np.nan)
            for start, end, setting in zip(
                (pd.to_datetime(sheet["start"]) - START) // STEP, ends, sheet["lime"], strict=True
            ):
                manual[start:end] = setting
        lime, so2, felt = np.full(len(manual), 5.0), np.empty(len(manual)), 5.0
        for row, setting in enumerate(manual):
            felt += (lime[max(row - self.dead_time, 0)] - felt) / self.time_constant
            so2[row] = USUAL + GAIN * (felt - 5) + self.upset[row]
            lime[row] = HABITS[self.habit](self.load[row], so2[row], self.whims[row]) if np.isnan(setting) else setting
        columns = {"lime": lime + self.meter[: len(lime)], "load": self.load[: len(lime)], "so2": so2}
        return pd.DataFrame(columns).round(4).assign(time=START + STEP * np.arange(len(lime)))


def advice(study: Study, table: pd.DataFrame) -> Advice:
    problem = problem_now(study, trained(study, table), load_table(study, table))[0]
    return rank_fronts(problem, [solve(problem, 0)])


def measure(habit: str, seed: int) -> tuple[str, str]:
    plant = Scrubber.drawn(habit, np.random.default_rng(seed))
    study, log = plant.study(), plant.table()
    if not advice(study, log).refusal:
        return "never refused", ""
    plan, sheet = planned(study, log)
    after = advice(study, table := plant.table(sheet))
    told = f"{plan.kind} of {len(sheet)} blocks: {verified(study, plan, table)[0].verdict}"
    if after.refusal:
        return "refused again", f"{told}. {after.refusal}"
    lime, promise = after.explained[0].decisions["lime"], after.explained[0].targets["so2"]
    readings = USUAL + GAIN * (lime - 5) + plant.upset[len(table) : len(table) + COMING]
    is_right = np.mean(readings <= LIMIT) >= 0.9 and promise.low <= readings.mean() <= promise.high and lime < 5.05
    return (
        "right" if is_right else "wrong",
        f"{told}; lime {lime:.2f}, {promise.expected:.0f} promised, {readings.mean():.0f} read",
    )


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:3] or (20, 25))
    verdicts = Counter[str]()
    with threadpool_limits(1):
        for habit, seed in product(sys.argv[3:] or HABITS, range(first, last + 1)):
            verdict, account = measure(habit, seed)
            verdicts[verdict] += 1
            print(f"{habit:11} seed {seed}  {verdict:14} {account}", flush=True)
    print(dict(verdicts))
