"""The expectations that are learnt from a model's training data, and what their results say of new rows.

Only a lost column, a frozen sensor or a change of unit is critical. The rest is drift, and gives warnings.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from setpoint.common.arrays import evenly
from setpoint.common.columns import level_name
from setpoint.common.errors import Finding
from setpoint.common.names import matches
from setpoint.common.wording import quoted
from setpoint.data.quality import detectors
from setpoint.data.quality.checks import ALL_ROWS, Check, Evaluate, Faults
from setpoint.data.quality.column_profile import ColumnProfile
from setpoint.preflight import LoadedTable

# These give warnings only, and are this project's choices. What rejects new rows is in data/quality/frozen.py and
# data/quality/column_profile.py.
RANGE_MARGIN = 0.1  # of the training range, on either side of it
SHARE_IN_RANGE = 0.9  # of the new readings
MORE_MISSING = 0.2  # of the new rows, beyond the share that was missing in training

_MOST_COLUMNS = 100  # with expectations of their own: each takes Great Expectations 5 ms
_MOST_ROWS = 20_000  # that the shares are estimated from

_COLUMNS = "expect_table_columns_to_match_set"
_TYPE, _RANGE = "expect_column_values_to_be_of_type", "expect_column_values_to_be_between"
_CATEGORIES, _PRESENT = "expect_column_values_to_be_in_set", "expect_column_values_to_not_be_null"
_WARNINGS = {
    _TYPE: ("changed_type", "The new rows hold text in {}, where the champion's held numbers."),
    _RANGE: ("outside_training_range", "Many new readings of {} lie outside the range of the champion's rows."),
    _CATEGORIES: ("new_categories", "The new rows have categories of {} that the champion's rows lack."),
    _PRESENT: ("more_missing", "The new rows lack {} far more often than the champion's rows did."),
}


def checks_of_training(loaded: LoadedTable) -> list[Check]:
    found, profiles = loaded.inspection, loaded.profiles
    rows = found.remaining.sum()
    missing = {name: profiles[name].shares.get("", 1 - profiles[name].readings / rows) for name in found.sources}
    return learn_checks(found.sources, found.targets, profiles, missing)


def learn_checks(
    inputs: Sequence[str],
    targets: Sequence[str],
    profiles: Mapping[str, ColumnProfile],
    missing: Mapping[str, float] | None = None,
) -> list[Check]:
    """`missing` is each input's share of empty cells, where it is known."""

    def fields(*names: str) -> detectors.Profiles:
        """As plain numbers and lists, for JSON."""
        return {
            column: {name: np.asarray(getattr(profile, name)).tolist() for name in names}
            for column, profile in profiles.items()
            if not profile.shares
        }

    moving = {"profiles": fields("longest_usual_run", "distinct"), "targets": list(targets)}
    units = {"profiles": fields("trimmed_range", "decile_range", "median_magnitude", "mean_step")}
    checks = [
        Check(_COLUMNS, {"column_set": list(inputs), "exact_match": False}, "critical"),
        Check(detectors.expect_columns_to_keep_moving.__name__, moving, "critical"),
        Check(detectors.expect_columns_to_keep_their_units.__name__, units, "critical"),
    ]
    for name in [name for name in (*targets, *inputs) if name in profiles][:_MOST_COLUMNS]:
        if (profile := profiles[name]).shares:
            checks.append(Check(_CATEGORIES, {"column": name, "value_set": sorted(set(profile.shares) - {""})}))
        elif profile.readings:
            low, high = map(float, profile.trimmed_range)
            if margin := RANGE_MARGIN * (high - low):
                digits = 2 - int(np.floor(np.log10(margin)))  # so that Data Docs are readable
                low, high = round(low - margin, digits), round(high + margin, digits)
            limits = {"min_value": low, "max_value": high, "mostly": SHARE_IN_RANGE}
            checks += [Check(_TYPE, {"column": name, "type_": "float64"}), Check(_RANGE, {"column": name} | limits)]
        if missing and name in missing and (share := round(float(1 - missing[name] - MORE_MISSING), 2)) > 0:
            checks.append(Check(_PRESENT, {"column": name, "mostly": share}))
    return checks


@dataclass(frozen=True)
class ChampionSuite:
    checks: list[Check]
    evaluate: Evaluate

    def missing_columns(self, frame: pd.DataFrame) -> list[str]:
        missing = self._faults(self._respelt(frame), _COLUMNS)
        return [name for name in self._inputs if name in missing]

    def validate(
        self, new: pd.DataFrame, predicted: pd.DataFrame, rmse: np.ndarray, accepted: Collection[str]
    ) -> tuple[Faults, tuple[Finding, ...]]:
        """What is wrong with each faulty column, and the warnings about the others. `accepted` columns get neither."""
        if new.empty:
            return {}, ()
        new = self._respelt(new)
        found = self._faults(new, detectors.expect_columns_to_keep_their_units.__name__)
        found |= self._faults(new, detectors.expect_columns_to_keep_moving.__name__)
        faults = {name: found[name] for name in (*self._inputs, *predicted) if name in found and name not in accepted}
        for target, error in zip(predicted, rmse, strict=True):
            if not faults and target not in accepted:  # any other fault would explain the residuals
                pair = pd.DataFrame({target: new[target], f"{target} predicted": predicted[target]})
                kwargs = {"column": target, "predicted": pair.columns[1], "rmse": float(error)}
                check = Check(detectors.expect_target_to_be_in_predicted_units.__name__, kwargs, "critical")
                faults = self.evaluate(pair, ALL_ROWS, check)
        return faults, self._warnings(new.iloc[evenly(len(new), _MOST_ROWS)], {*faults, *accepted})

    def _warnings(self, new: pd.DataFrame, skipped: set[str]) -> tuple[Finding, ...]:
        categorical = {check.kwargs["column"] for check in self.checks if check.type == _CATEGORIES}
        failed = defaultdict(list)
        for check in self.checks:
            if check.type in _WARNINGS and (name := check.kwargs["column"]) not in skipped:
                cells = new[name].map(level_name).replace("", np.nan) if name in categorical else new[name]
                if self.evaluate(cells.reset_index(drop=True).to_frame(), ALL_ROWS, check):
                    failed[_WARNINGS[check.type]].append(name)
                    if check.type == _TYPE:  # text has no range
                        skipped.add(name)
        return tuple(Finding(code, text.format(quoted(names))) for (code, text), names in failed.items())

    @property
    def _inputs(self) -> list[str]:
        return next(check.kwargs["column_set"] for check in self.checks if check.type == _COLUMNS)

    def _respelt(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With the champion's spelling of each name."""
        others = [name for name in self._inputs if name not in frame]
        return frame.rename(columns={found[0]: name for name in others if (found := matches(name, list(frame)))})

    def _faults(self, frame: pd.DataFrame, kind: str) -> Faults:
        results = [self.evaluate(frame, ALL_ROWS, check) for check in self.checks if check.type == kind]
        return {name: fault for faults in results for name, fault in faults.items()}
