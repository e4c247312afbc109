"""The results folder. It is written aside and moved in at the end, so a failed run leaves earlier results alone."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from setpoint.errors import InputError
from setpoint.results import drafts
from setpoint.results.replacing import ClashError, move_to_new_folder, replace_results, require_replaceable
from setpoint.tracking.location import default_root

CURRENT = "current"


def choose_folder(out: str | Path | None, arriving: Iterable[str] = (), inputs: Collection[Path] = ()) -> Path | None:
    """The folder that was asked for, once it is known that the `arriving` files can go there with nothing lost."""
    drafts.discard_dead(Path("results"))
    if out is None:
        return None
    folder = Path(out).resolve()
    if not next(part for part in (folder, *folder.parents) if part.exists()).is_dir():
        raise InputError(f"--out {out}: a file is in the way; results need a folder.")
    if folder.is_relative_to(default_root() / "artifacts") or _is_current(folder):
        raise InputError(f"--out {out} is where setpoint keeps a champion's files. Choose another folder.")
    with drafts.lock():  # or another command's results may be half way in
        drafts.discard_dead(folder, folder.parent)
        require_replaceable(folder, arriving, inputs)
    return folder


def require_no_model(out: str | Path | None, newcomer: str) -> None:
    """For results that bring no model, and so must not take the place of one."""
    if out is not None and Path(out, "model").exists():
        raise InputError(f"--out {out} holds a trained model, which {newcomer} would replace. Use a subfolder of it.")


def staging(folder: Path | None) -> AbstractContextManager[Path]:
    """An empty folder on the same disk as the results. What is not published is removed."""
    home = Path("results").resolve() if folder is None else folder if folder.is_dir() else folder.parent
    return drafts.drafting(home)


def publish(draft: Path, folder: Path | None, name: str) -> Path:
    """Without a `folder`, into a new one that is called after `name`."""
    if folder is None:
        return move_to_new_folder(draft, draft.parents[1], name)
    try:
        replace_results(draft, folder)
    except ClashError as error:  # it arose while the command ran
        raise ClashError(f"{error} The new results are in {move_to_new_folder(draft, folder, 'results')}.") from None
    return folder


def _is_current(folder: Path) -> bool:
    return folder.name.casefold() == CURRENT and folder.parent.parent == Path("results").resolve()
