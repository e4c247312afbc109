"""How serious each kind of warning is, which sets the order of the one list that every reader gets."""

from collections.abc import Iterable
from typing import Any

from setpoint.common.errors import Finding

DEFAULT_RANK = 3  # so a new code stands below what bears on the answer, and above what was handled
_CODES = {
    # Do not act on the answer, or on a part of it.
    1: """weak_model extrapolation limits_unlikely scenario_refused scenario_impossible gain_contradicted
        process_changed change_not_accepted faulty_new_rows stop_reached condition_varies""",
    # The answer is less certain, or more restricted, than it looks.
    2: """baseline_better interval_too_narrow reads_high_or_low unlike_nearest_rows weak_sensor moves_not_foretold
        old_picture limit_often_broken consequence gain_silent decision_held scenario_untested gain_within_error
        close_call active_constraints bounds_outside_data no_model space_exhausted change_accepted
        trial_too_short steps_untested plan_followed_in_part""",
    # The study or the table may not say what the user meant.
    3: """leak own_expectation setting_unused category_absent period_empty date_order decimal_mark numeric_time
        unread_stamps unread_cells files_differ join_delay_unknown unknown_quality saturated_sensor
        changed_type outside_training_range new_categories more_missing""",
    # A fault was found and handled.
    4: """blank_stamps duplicate_rows repeated_stamps repeated_hour gaps impossible_values shutdown frozen_sensor
        held_target interpolated_target dead_sensor identifier clock no_inputs bad_quality status_words sentinels
        detection_limit below_limit short_lines unmatched_rows outliers diverged passing_change""",
    # How the table was read.
    5: """sheet_chosen table_chosen tables_stacked beside_the_table rows_not_data blank_rows empty_file repeated_names
        labels_merged unused_stamps long_export tags_aligned tags_held resampled samples_averaged joined_names
        joined_columns_unused""",
}
RANKS = {code: rank for rank, codes in _CODES.items() for code in codes.split()}


def rank_of(finding: Finding) -> int:
    return RANKS.get(finding.code, DEFAULT_RANK)


def most_serious_first(findings: Iterable[Finding]) -> list[Finding]:
    """Each one once. Within a rank, in the order in which they were found."""
    return sorted(dict.fromkeys(findings), key=rank_of)


def warning_records(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """The list as summary.json holds it."""
    return [
        {"code": each.code, "rank": rank_of(each), "message": each.message} for each in most_serious_first(findings)
    ]
