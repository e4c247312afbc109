"""The feed for a study's source."""

import hashlib
from math import ceil

from setpoint.following.feeds.batch import Feed
from setpoint.following.feeds.files import FileFeed
from setpoint.following.feeds.query import QueryFeed
from setpoint.following.reader import Reader
from setpoint.predictor.predictor import Predictor

LOOK_BACK_STEPS, LOOK_BACK_DELAYS = 50, 4  # how far back a query is read again, for rows and results that come late
_FEWEST_TO_AVERAGE = 3  # polls in a step; with one, a little jitter would leave steps empty


def pause_for(reader: Reader, predictor: Predictor, every: float) -> float:
    """Seconds from poll to poll. A server is sampled, so a whole number of polls must fill the model's step."""
    if not (reader.source.is_opc_ua and predictor.clock and (predictor.needs_history or reader.data.resample)):
        return every
    return predictor.clock.step / max(
        ceil(predictor.clock.step / every), _FEWEST_TO_AVERAGE * bool(reader.data.resample)
    )


def feed_for(reader: Reader, predictor: Predictor, every: float) -> Feed:
    step = predictor.clock.step if predictor.clock else every
    if reader.source.is_opc_ua:
        from setpoint.following.feeds.server import ServerFeed  # asyncua is an extra

        return ServerFeed(reader, every, step if predictor.needs_history and not reader.data.resample else 0)
    if reader.source.query:
        delays = [update.delay.seconds or update.delay.rows * step for update in predictor.bias_updates]
        return QueryFeed(reader, max(LOOK_BACK_STEPS * step, LOOK_BACK_DELAYS * max(delays, default=0)))
    return FileFeed(reader)


def origin_of(reader: Reader) -> str:
    """A position holds for one origin. Files are known by their contents, whatever the study calls them."""
    source = reader.source
    return hashlib.sha256(repr((source.url, source.query, source.time)).encode()).hexdigest()[:16]
