"""The files and values named on the command line."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelspec.messages import DataError, Problem, SpecError
from modelspec.results.atomic_write import require_writable

if TYPE_CHECKING:
    from modelspec.tables import Table

DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".rds", ".rda", ".rdata", ".nc")


def spec_text(path: str) -> str:
    """The file's text, once it is known to parse or to be a formula. A formula can stand in the file's place."""
    from modelspec.formulas.recognition import could_be_formula
    from modelspec.syntax import parse, read_spec

    is_text = "~" in path[1:] and not os.path.lexists(os.path.expanduser(path))  # noqa: PTH111
    if is_text and could_be_formula(path) and not path.endswith(".model"):
        return path
    if Path(path).suffix.lower() in DATA_SUFFIXES:
        fix = "Name the model's file first, and the data second."
        raise SpecError(Problem("spec-file", f"`{path}` is data, where the model should be.", fix=fix))
    if is_text:
        fix = "Save the model as a text file, such as `my.model`, and give that name."
        raise SpecError(Problem("spec-file", f"There is no file called `{path}`.", fix=fix))
    text = read_spec(path)
    return text if could_be_formula(text) else parse(text).source


def formula_options(family: str | None, link: str | None, entries: Sequence[str] | None) -> dict[str, Any]:
    """The keywords that go with a formula. Each of the `entries` is a `--prior`."""
    priors: dict[str, str] = {}
    for entry in entries or ():
        found = re.fullmatch(r"((?:`[^`]*`|\([^()]*\)|[^=~])+)[=~](.+)", entry)
        if not found or found[1].strip() in priors:
            message = f"`--prior {entry}` needs a name of its own, and a distribution."
            raise SpecError(Problem("bad-option", message, fix='Write it as in `--prior "x=Normal(0, 1)"`.'))
        priors[found[1].strip()] = found[2].strip()
    return {"family": family, "link": link, "priors": priors or None}


def named_values(entries: Sequence[str] | None, option: str) -> dict[str, object]:
    """What a repeated `option NAME=VALUE` gives."""
    given: dict[str, object] = {}
    for name, value in (_name_and_value(entry, option) for entry in entries or ()):
        if name in given:
            raise DataError(Problem("bad-option", f"`{option}` gives `{name}` twice.", fix="Keep one of them."))
        given[name] = value
    return given


def table(path: str | None, sheet: str | None, values: Sequence[str] | None = None) -> "Table":
    given = named_values(values, "--set")
    from modelspec.tables import as_table

    return as_table(path, sheet=sheet).with_values(given)


def table_if_any(path: str | None, sheet: str | None, values: Sequence[str] | None) -> "Table | None":
    return table(path, sheet, values) if path or sheet or values else None


def _name_and_value(entry: str, option: str) -> tuple[str, object]:
    name, _, text = (part.strip() for part in entry.partition("="))
    if not (name and text):
        fix = f"Write it with no spaces, as in `{option} W=6` or `{option} y=1,0,1`."
        raise DataError(Problem("bad-option", f"`{option} {entry}` needs a name and a value.", fix=fix))
    cells = [cell.strip() for cell in text.split(",")]
    if any(len(cell) > 1 and cell[0] == "0" and cell.isdigit() for cell in cells[1:]):
        message = f"`{option} {entry}` could be one number or a list, since commas separate values."
        raise DataError(Problem("bad-option", message, fix="Write a number with no commas, as in 1000 or 1.05."))
    values = [_value(cell) for cell in cells]
    return name, values if len(values) > 1 else values[0]


def _value(text: str) -> float | str | None:
    try:
        return text if "_" in text else float(text)  # Python alone reads 1_2 as 12
    except ValueError:
        return None if text in ("", "NA") else text


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work: each output can be written, and is neither an input nor another output."""
    taken = {path: "an input" for path in inputs if path is not None}
    for output in (path for path in outputs if path is not None):
        for other, role in taken.items():
            if _same_file(output, other):
                message = f"`{output}` is {role} of this command, and would be overwritten."
                raise DataError(Problem("cannot-write", message, fix="Choose another name for the output."))
        require_writable(output)
        taken[output] = "another output"


def _same_file(first: str, second: str) -> bool:
    one, other = Path(first).expanduser(), Path(second).expanduser()
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
