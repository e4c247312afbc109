"""A cron expression in a time zone, checked as Prefect's scheduler will read it."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from prefect._vendor.croniter import croniter
from prefect.client.schemas.schedules import CronSchedule
from tzlocal import get_localzone_name

from setpoint.errors import InputError

MOST_FIELDS = 5  # some schedulers read a sixth field as seconds before the minute, and Prefect as seconds at the end
_EXAMPLE = 'Give minute, hour, day, month and weekday, such as "0 6 * * *".'


def timetable(cron: str, timezone: str | None) -> CronSchedule:
    zone = timezone or get_localzone_name() or "UTC"
    if zone not in available_timezones():
        raise InputError(f"--timezone {zone}: there is no such zone. Write it like Europe/Berlin, or UTC.")
    if (fields := len(cron.split())) > MOST_FIELDS:
        raise InputError(f'--cron "{cron}": this has {fields} fields, and takes no seconds or years. {_EXAMPLE}')
    try:
        times = CronSchedule(cron=cron, timezone=zone)
        next_run(times)  # 30 February is well formed, and never comes
    except ValueError:
        raise InputError(f'--cron "{cron}": this names no time. {_EXAMPLE}') from None
    return times


def next_run(times: CronSchedule) -> datetime:
    return croniter(times.cron, datetime.now(ZoneInfo(times.timezone))).get_next(datetime)
