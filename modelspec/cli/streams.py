"""Results to standard output, all else to standard error, and the exit status."""

import os
import sys
from contextlib import suppress

import typer

from modelspec.display.characters import printable
from modelspec.messages import DataError, Problem

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
COLOURS = {"fail": "red", "warning": "yellow", "note": "cyan", "pass": "green"}


def show(text: str | bytes) -> None:
    """`text` must be safe for a terminal. A reader that has gone, as `head` does, is no error."""
    try:
        typer.echo(text)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        if not isinstance(error, BrokenPipeError):
            raise DataError(Problem("cannot-write", f"The output can't be written: {error.strerror}.")) from None


def show_document(text: str) -> None:
    """Text that is to be saved and read again goes down a pipe unchanged, in UTF-8."""
    if to_terminal():
        show(printable(text.replace("\r\n", "\n").expandtabs(4), lines=True).removesuffix("\n"))
    else:
        show(text.removesuffix("\n").encode())


def to_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def tell(text: str) -> None:
    with suppress(OSError):
        typer.echo(printable(text, lines=True), err=True)


def painted(tag: str, severity: str) -> str:
    """`show` drops the colour where the output is not a terminal."""
    return tag if os.environ.get("NO_COLOR") else typer.style(tag, fg=COLOURS[severity], bold=severity == "fail")
