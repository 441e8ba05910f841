"""Text from files as people save them."""

from os import PathLike
from pathlib import Path

from charset_normalizer import from_bytes

from modelspec.messages import Problem, SpecError
from modelspec.syntax.limits import MOST_CHARACTERS, too_long

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]
MOST_BYTES = 4 * MOST_CHARACTERS


def decode(content: bytes) -> str:
    """The text of a file, without its byte-order mark. Raises `UnicodeError` if no usual encoding fits."""
    match = from_bytes(content, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise UnicodeError("not text in a usual encoding")
    return str(match)


def read_spec(path: str | PathLike[str]) -> str:
    """The text of a spec file."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise too_long()
        return decode(content)
    except OSError as error:
        message = f"The spec file `{path}` can't be read: {error.strerror}."
        raise SpecError(Problem("spec-file", message, fix="check the file's name and folder")) from None
    except UnicodeError:
        message = f"The spec file `{path}` is not plain text."
        raise SpecError(Problem("spec-file", message, fix="save it as plain text, in UTF-8")) from None
