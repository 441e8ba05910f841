"""Text from files as people save them."""

from os import PathLike
from pathlib import Path

import chardet

from modelspec.messages import Problem, SpecError
from modelspec.syntax.limits import MOST_CHARACTERS, too_long

ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
MOST_BYTES = 4 * MOST_CHARACTERS


def decode(content: bytes) -> tuple[str, str]:
    """A file's text, without its byte-order mark, and its encoding. Raises `UnicodeError` if no usual one fits."""
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise UnicodeError("not text in a usual encoding")
    return content.decode(encoding), encoding


def read_spec(path: str | PathLike[str]) -> str:
    """The text of a spec file."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise too_long()
        return decode(content)[0]
    except OSError as error:
        message = f"The spec file `{path}` can't be read: {error.strerror}."
        raise SpecError(Problem("spec-file", message, fix="Check the file's name and folder.")) from None
    except UnicodeError:
        message = f"The spec file `{path}` is not plain text."
        raise SpecError(Problem("spec-file", message, fix="Save it as plain text, in UTF-8.")) from None
