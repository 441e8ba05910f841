"""Writing a file whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelspec.messages import DataError, Problem


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` if the block ends well."""
    with _draft_for(path) as (draft, target):
        yield draft
        if draft != target:
            with draft.open("r+b") as written:
                os.fsync(written.fileno())  # or a power cut could leave the name on an empty file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing(path)` would raise after the work."""
    with _draft_for(path):
        pass


@contextmanager
def _draft_for(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """The draft and the file that it is for. A device or a pipe is its own draft."""
    given = Path(path).expanduser()
    try:
        if given.is_dir():
            raise _unwritable(path, "it is a folder", "Add a name for the file.")
        if given.exists() and not os.access(given, os.W_OK):
            raise _unwritable(path, "it is read-only")
        if given.exists() and not given.is_file():
            yield given, given
            return
        target = Path(os.path.realpath(given))
        if not target.parent.is_dir():
            raise _unwritable(path, f"there is no folder `{given.parent}`", "Make the folder, or choose another.")
        draft = target.with_name(f".modelspec-{secrets.token_hex(6)}.part")
        try:
            draft.touch(exist_ok=False)
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, os.strerror(error.errno).lower() if error.errno else str(error)) from None


def _unwritable(path: object, reason: str, fix: str = "Choose another name or folder.") -> DataError:
    return DataError(Problem("cannot-write", f"`{path}` can't be written: {reason}.", fix=fix))
