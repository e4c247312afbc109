"""Progress bars, shown only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_CONSOLE = Console(stderr=True)
_BARS = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeElapsedColumn(),
    console=_CONSOLE,
    transient=True,
    refresh_per_second=4,
    disable=not _CONSOLE.is_terminal,
)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function that moves the bar on by one. Bars may nest."""
    outermost = not _BARS.tasks
    bar = _BARS.add_task(label, total=total)
    if outermost:
        _BARS.start()
    try:
        yield lambda: _BARS.advance(bar)
    finally:
        _BARS.remove_task(bar)
        if outermost:
            _BARS.live.stop()
