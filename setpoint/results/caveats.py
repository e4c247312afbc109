"""Warnings that follow from the test scores and from the recommended points."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from setpoint.common.captions import Captions
from setpoint.common.errors import Finding
from setpoint.common.wording import count, quoted
from setpoint.data.dataset import Dataset
from setpoint.decision.explanation.recommendation import Recommendation
from setpoint.training.evaluation import Assessment

_CLEARLY_BETTER = 0.95  # a baseline's RMSE over the model's
# A sound 90% interval covers under 80% of 30 independent readings in 2.6% of tests (binomial).
_LEAST_COVERAGE, _FEWEST_READINGS = 0.8, 30
# Errors that fall on one side in four readings of five are off by about their own standard deviation.
_ONE_SIDED, _NEWEST_SHARE = 0.8, 0.25  # the second is of the test rows
READS_OFF = "reads_high_or_low"
_OF_THE_SENSOR = {code: code for code in ("baseline_better", "interval_too_narrow", "gain_silent", READS_OFF)}
_OF_THE_SENSOR |= dict.fromkeys(("weak_model", "gain_contradicted"), "weak_sensor")
_LEAST_WITHIN = 0.9  # of replayed readings
_BASELINES = {
    "mean": "always guessing the mean",
    "linear": "a straight-line fit",
    "ridge": "a damped straight-line fit",
    "polynomial": "a polynomial fit",
    "last value": "the last measurement",
}


def model_caveats(dataset: Dataset, assessment: Assessment) -> Iterator[Finding]:
    readings = np.isfinite(dataset.y + assessment.estimate.expected).sum(axis=0)
    for target, tested in zip(dataset.targets, readings, strict=True):
        if target in assessment.no_skill:  # `weak_model` says more
            continue
        scores, baseline = assessment.metrics[target], best_baseline(assessment.baselines[target])
        if baseline and baseline[1] < _CLEARLY_BETTER * scores["rmse"]:
            message = f"On the test rows, {baseline[0]} predicts '{target}' better than the model does."
            yield Finding("baseline_better", message)
        if tested >= _FEWEST_READINGS and (coverage := scores["coverage"]) < _LEAST_COVERAGE:
            message = f"The 90% interval of '{target}' is too narrow: it held {coverage:.0%} of test readings."
            yield Finding("interval_too_narrow", message)


def offset_caveats(dataset: Dataset, assessment: Assessment, captions: Captions) -> Iterator[Finding]:
    offsets = []
    for target, errors in zip(dataset.targets, (assessment.estimate.expected - dataset.y).T, strict=True):
        errors = errors[np.isfinite(errors)]
        newest = errors[-max(int(_NEWEST_SHARE * len(errors)), _FEWEST_READINGS) :]
        if dataset.ordered and target not in assessment.no_skill and len(newest) >= _FEWEST_READINGS:
            offsets.append((np.mean(newest * newest.mean() > 0), newest.mean(), target))
    said = [
        f"{captions.label(target)} too {'high' if mean > 0 else 'low'} in {share:.0%}, "
        f"by {captions.amount(target, abs(mean))} on average"
        for share, mean, target in sorted(offsets, reverse=True)
        if share >= _ONE_SIDED
    ]
    if said:
        yield Finding(READS_OFF, f"Of the newest test rows, the model reads {'; '.join(said)}.")


def of_the_sensor_alone(finding: Finding) -> Finding:
    """A soft sensor's fault does not touch advice that rests on moves, which are tested apart."""
    if finding.code not in _OF_THE_SENSOR:
        return finding
    message = f"In the soft sensor, which the advice does not use: {finding.message}"
    return Finding(_OF_THE_SENSOR[finding.code], message)


def best_baseline(errors: dict[str, float]) -> tuple[str, float] | None:
    """In words, with its RMSE."""
    known = [(_BASELINES.get(name, name), error) for name, error in errors.items() if not pd.isna(error)]
    return min(known, key=lambda baseline: baseline[1], default=None)


def champion_caveats(champions: list[Recommendation]) -> Iterator[Finding]:
    slight = Counter(
        name
        for champion in champions
        for name, change in champion.benefit.objectives.items()
        if change.improvement > 0 and change.exceeds_error is False
    )
    if slight:
        where = "In some scenarios, the" if min(slight.values()) < len(champions) else "The"
        gain = f"gain in {quoted(slight)} over {champions[0].benefit.over} operation"
        yield Finding("gain_within_error", f"{where} {gain} is within the model's error.")
    shares = [each for champion in champions if champion.replay for each in champion.replay.within_limits.items()]
    if broken := [text for text, share in shares if share < _LEAST_WITHIN]:
        message = f"On the recent rows, over a tenth of the readings would break {quoted(dict.fromkeys(broken))}."
        yield Finding("limit_often_broken", message)
    if close := sum(each.stability.close_call for each in champions if each.stability):
        where = f"In {count(close, 'scenario')} the" if champions[0].scenario else "The"
        yield Finding("close_call", f"{where} choice is a close call: small changes would favour another point.")
    if len(champions) == 1 and (limits := champions[0].active_constraints):
        yield Finding("active_constraints", f"The point presses on {'; '.join(limit.text for limit in limits)}.")
