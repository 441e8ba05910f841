"""Matching the spec's names to the data's headers."""

from collections.abc import Collection

from modelspec.syntax import canonical_name
from modelspec.tables import Table


def exact_header(table: Table, name: str) -> str | None:
    """The column that `name` means for certain. `μ` and `mu` are one name."""
    if name in table.names:
        return name
    return next((header for header in table.names if not header.isascii() and canonical_name(header) == name), None)


def find_header(table: Table, name: str, taken: Collection[str] = ()) -> str | None:
    """As `exact_header`, but `x_i` may mean `x`, and a file's header may differ in case. `taken` ones can't match."""
    if exact := exact_header(table, name):
        return exact
    for wanted in dict.fromkeys([name, name.removesuffix("_i")]):
        matches = [
            header
            for header in table.names
            if header == wanted or (table.from_file and header.casefold() == wanted.casefold() and header not in taken)
        ]
        if len(matches) == 1:
            return matches[0]
    return None
