"""The command line. NumPy and the rest are imported only once a spec has parsed, so help and slips are quick."""

import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from modelspec.cli.commands import app
from modelspec.cli.streams import BAD_INPUT, INTERRUPTED, tell
from modelspec.messages import ModelspecError


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            app(args=arguments, prog_name="modelspec")
    except ModelspecError as error:
        tell(f"Error: {error}" if len(error.problems) == 1 else f"{len(error.problems)} errors:\n\n{error}")
    except MemoryError:
        tell("Error: there is not enough memory.\n  fix: Ask for fewer draws, or use fewer rows.")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    sys.exit(BAD_INPUT)
