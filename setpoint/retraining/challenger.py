"""Champion against challenger, on rows that neither was fitted on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy  # its parts load on first use

from setpoint.common.wording import count, number
from setpoint.data.quality.column_profile import autocorrelation_time
from setpoint.data.splitting import Part, Splitter

# These decide a promotion. They are this project's choices, held by the tests on autocorrelated and grouped errors.
SIGNIFICANCE = 0.01  # how often a challenger that is no better may win; Bonferroni-corrected over the targets
FEWEST_UNITS = 6  # new rows or groups: three to learn from, and three for the t-test
_BETTER, _WORSE, _MUCH_WORSE = 0.98, 1.1, 1.25  # the challenger's RMSE over the champion's
_SURELY_WORSE = 0.95  # the p-value above which `_WORSE` counts
NEAR_USUAL, _EXPLAINED = 1.5, 0.5  # times the champion's usual RMSE; and an R² that is good at any RMSE
_BEATS_MEAN = 0.99  # a model's test RMSE over that of the mean


@dataclass(frozen=True)
class ChallengerVerdict:
    promoted: bool
    reason: str
    scores: pd.DataFrame | None = None
    unexplained: bool = False  # a sudden change still shows in the challenger's errors

    def unless(self, reason: str) -> "ChallengerVerdict":
        """A promotion stands only if there is no `reason` against it."""
        return replace(self, promoted=False, reason=reason) if self.promoted and reason else self


def can_be_split(splitter: Splitter, new: np.ndarray) -> bool:
    return bool(new.any()) and len(np.unique(splitter.position[new])) >= FEWEST_UNITS


def hold_back(splitter: Splitter, new: np.ndarray, test_share: float, fewest: int) -> Part:
    """The later half of the new rows, and no more than an ordinary test part. The challenger learns from the rest."""
    measured = splitter.measured.any(axis=1)
    positions = np.sort(splitter.position[new])
    units = np.unique(positions)
    wanted = min(len(positions) // 2, max(int(test_share * measured.sum()), fewest // 2))
    first = np.clip(positions[-wanted], units[1], units[-FEWEST_UNITS // 2])
    held = (splitter.position >= first) & (new | ~measured)
    # In a sequence, the first of them are near copies of the challenger's last rows.
    margin = min(int((held & new).sum()) // 25, 50) if splitter.sequential else 0
    return Part(~held, held & (np.cumsum(held & new) > margin))


def judge(
    measured: pd.DataFrame, champion: np.ndarray, challenger: np.ndarray, units: np.ndarray, means: np.ndarray
) -> ChallengerVerdict:
    """`measured` is NaN where it does not count. Rows of one unit count once; `means` are those of the fitted rows."""
    rows = []
    for place, (target, cells) in enumerate(measured.items()):
        y, old, new = cells.to_numpy(), champion[:, place], challenger[:, place]
        if (known := np.isfinite(y + old + new)).sum() >= 3:
            scores = _scores(y[known], old[known], new[known], units[known], means[place])
            rows.append({"target": target, "rows": known.sum()} | scores)
    if not rows:
        return ChallengerVerdict(False, "No target has enough new measurements to judge by.")
    table = pd.DataFrame(rows)
    follows, ratio = table.pop("follows"), (table["challenger"] + 1e-300) / (table["champion"] + 1e-300)
    better = (ratio < _BETTER) & (table["p"] < SIGNIFICANCE / len(table))
    worse = (ratio > _MUCH_WORSE) | ((ratio > _WORSE) & (table["p"] > _SURELY_WORSE))

    def verdict(promoted: bool, words: str, about: pd.Series) -> ChallengerVerdict:
        errors = "; ".join(
            f"{row.target}: RMSE {number(row.challenger)} against {number(row.champion)}"
            for row in table[about].head(5).itertuples()
        )
        where = f"On {count(int(table['rows'].max()), 'row')} that neither was fitted on"
        return ChallengerVerdict(promoted, f"{where}, the challenger is {words} ({errors}).", table)

    if worse.any():
        return verdict(False, "worse than the champion", worse)
    if not better.any() or np.log(ratio).mean() >= 0:
        return verdict(False, "not better than the champion beyond noise", ratio.notna())
    if not (better & follows).any():
        return verdict(False, "nearer, but the new measurements follow neither model; check them", better)
    return verdict(True, "better than the champion beyond noise", better)


def reason_not_good(rmse: dict[str, float], r2: dict[str, float], usual: dict[str, float], where: str = "") -> str:
    """Better than a champion that has lost the plant may still be useless."""
    for target, error in rmse.items():
        # R² says little of a quiet spell, and the usual error little of a lively one.
        allowed = np.inf if r2[target] >= _EXPLAINED else NEAR_USUAL if r2[target] > 0 else 1
        if error > allowed * usual.get(target, np.inf):
            return (
                f"The challenger is nearer than the champion, but not good: {where}its RMSE for '{target}' is "
                f"{number(error)} (R² {r2[target]:.2f}), where {number(usual[target])} was usual. "
                "Its rows may be too few or too alike, or the new measurements at fault."
            )
    return ""


def _scores(y: np.ndarray, old: np.ndarray, new: np.ndarray, units: np.ndarray, mean: float) -> dict[str, float]:
    of_old, of_new, of_mean = (float(np.sqrt(np.mean((y - each) ** 2))) for each in (old, new, mean))
    # Against an analyser that gives noise, whichever model has learnt less comes out ahead.
    related = y.std() > 0 and new.std() > 0 and scipy.stats.pearsonr(y, new).pvalue < SIGNIFICANCE
    # Relative, or a consistent lead whose size varies with the inputs would be lost in its own variance.
    misses = pd.DataFrame({"old": np.abs(y - old), "new": np.abs(y - new)}).groupby(units).mean()
    improvements = ((misses["old"] - misses["new"]) / (misses.sum(axis=1) + 1e-300)).to_numpy()
    return {
        "champion": of_old,
        "challenger": of_new,
        "p": _p_value(improvements),
        "follows": of_new < of_mean or related,
    }


def _p_value(improvements: np.ndarray) -> float:
    """A one-sided paired t-test, with the effective sample size of autocorrelated differences."""
    if len(improvements) < 3 or not improvements.any():
        return 0.5
    effective_size = max(len(improvements) / autocorrelation_time(improvements), 2)
    return float(
        scipy.stats.t.sf(
            improvements.mean() * np.sqrt(effective_size) / (improvements.std(ddof=1) + 1e-100), effective_size - 1
        )
    )


def judge_alone(
    errors: dict[str, float], of_mean: dict[str, float], rival: dict[str, float], why: str
) -> ChallengerVerdict:
    """By test errors, for want of new rows. `rival` holds the champion's, where they can be compared."""
    for target, error in errors.items():
        its = f"{why} The new model's test RMSE for '{target}' is {number(error)}"
        if not error < _BEATS_MEAN * of_mean[target]:
            return ChallengerVerdict(False, f"{its}, which does not beat the mean's {number(of_mean[target])}.")
        if error > _WORSE * rival.get(target, np.inf):
            return ChallengerVerdict(False, f"{its}, clearly above the champion's {number(rival[target])}.")
    beside = ", and its test error is not clearly above the champion's" if rival else ""
    return ChallengerVerdict(True, f"{why} The new model beats the mean on its test rows{beside}.")
