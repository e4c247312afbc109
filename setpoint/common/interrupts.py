"""Ctrl-C and SIGTERM that cannot get lost. Python drops an interrupt that lands in an import's clean-up."""

import signal
from typing import Any

received: list[int] = []


def listen() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def check() -> None:
    if received:
        raise KeyboardInterrupt


def _interrupt(number: int, frame: Any) -> None:
    received.append(number)
    raise KeyboardInterrupt
