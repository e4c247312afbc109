"""A rollback holds: more readings like those that the withdrawn model learnt are not believed either."""

from dataclasses import replace

import numpy as np

from setpoint.common.statistics import rmse
from setpoint.predictor.predictor import Predictor
from setpoint.retraining.change_points import WINDOWS
from setpoint.retraining.changes import is_named
from setpoint.retraining.following import Following
from setpoint.retraining.free_run import FreeRun

_NEARER = 0.8  # the withdrawn model's RMSE over the champion's, on the newest readings


def after_a_rollback(following: Following, withdrawn: Predictor, its: FreeRun) -> Following:
    """A target is on hold if its newest readings follow the withdrawn model, whose free run is `its`."""
    own, on_hold = following.readings, []
    for place, target in enumerate(following.champion.targets):
        newest = np.flatnonzero(own.new[:, place])[-WINDOWS[1] :]
        errors = np.column_stack([own.errors[newest, place], its.errors[newest, withdrawn.targets.index(target)]])
        of_champion, of_withdrawn = rmse(errors, np.zeros(2))
        if of_withdrawn < _NEARER * of_champion and not is_named([target], following.accept):
            on_hold.append(target)
    saw = np.flatnonzero(own.new.any(axis=1) & ~its.new.any(axis=1)).max(initial=-1) + 1
    return replace(following, on_hold=on_hold, withdrawn_saw=int(saw))
