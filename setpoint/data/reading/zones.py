"""From what the clock showed to moments in time."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from setpoint.data.reading.request import Request
from setpoint.data.reading.sheet import Sheet
from setpoint.errors import InputError
from setpoint.predictor.zones import localise

OFFSET = "offset of all stamps, in minutes"  # among a table's habits


def in_zone(clock: np.ndarray, offsets: np.ndarray, name: str, sheet: Sheet, request: Request) -> pd.Series:
    """Stamps with offsets are in UTC unless the study names a zone. Without either, they have no zone."""
    stated, key = ~np.isnan(offsets) & ~np.isnat(clock), f"{request.section}.timezone"
    unstated = ~stated & ~np.isnat(clock)
    if not request.source.timezone and not stated.any():
        return pd.Series(clock)
    utc = pd.Series(clock - np.nan_to_num(offsets).astype("m8[m]")).dt.tz_localize("UTC")
    if not request.source.timezone:
        if unstated.any():
            raise InputError(
                f"{sheet.place(int(unstated.argmax()))}: '{name}' has no offset, unlike others. Set {key}."
            )
        if np.ptp(offsets[stated]) == 0 and request.section == "data":
            sheet.habits[OFFSET] = str(offsets[stated][0])
        return utc
    try:
        zone = ZoneInfo(request.source.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{key}: '{request.source.timezone}' is not known. Write it like Europe/Berlin.") from None
    local, unsure = localise(np.where(unstated, clock, np.datetime64("NaT")), zone)
    if (skipped := unstated & local.isna().to_numpy()).any():
        row = int(skipped.argmax())
        raise InputError(
            f"{sheet.place(row)}: {pd.Timestamp(clock[row])} in '{name}' never came in {zone.key}, as the clocks went "
            f"forward. If this clock ignores summer time, set {key} to a fixed zone, such as Etc/GMT-1 for UTC+1."
        )
    if unsure:
        message = f"'{name}' does not show which pass of the repeated autumn hour is meant ({sheet.place(unsure[0])})"
        sheet.note("repeated_hour", f"{message}; the first is assumed.")
    return local.mask(stated, utc.dt.tz_convert(zone))
