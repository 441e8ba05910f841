"""JSON: a list of records, or an object of columns, scalars and matrices."""

import json
import re
from collections.abc import Iterator
from typing import Any

from modelspec.tables.problems import quoted, refusal
from modelspec.tables.table import Contents

_VALUE_START = re.compile(r"\S")


def read_json(text: str, *, lines: bool) -> Contents:
    """Several values in a row are records. With `lines`, so is a single object."""
    found = list(_values(text))
    if not any(found):
        raise refusal("empty-data", "The file holds no data.", "Check that it was saved whole.")
    are_records = len(found) > 1 or (lines and isinstance(found[0], dict))
    return Contents(list(_columns(found if are_records else found[0]).items()))


def _values(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    end = 0
    try:
        while start := _VALUE_START.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            yield value
    except json.JSONDecodeError as error:
        raise refusal(
            "unreadable-file",
            f"The file is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.",
            "Correct it there; JSON has double quotes, no comments, and no comma after a last item.",
        ) from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key.strip() in found:
            raise refusal(
                "repeated-column", f"The name {quoted(key)} is repeated in one object.", "Rename one of them."
            )
        found[key.strip()] = value
    return found


def _are_all(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _columns(data: Any) -> dict[str, Any]:
    if _are_all(dict, data):
        return _from_records(data)
    if not isinstance(data, dict):
        raise refusal(
            "unusable-data",
            "The JSON file has no named columns.",
            'Write records, [{"x": 1}, {"x": 2}], or columns, {"x": [1, 2]}.',
        )
    if _are_all(str, data.get("columns")) and _are_all(list, data.get("data")):  # pandas' "split"
        return _from_records([_without_repeats(list(zip(data["columns"], row, strict=True))) for row in data["data"]])
    if _are_all(dict, list(data.values())):  # pandas' default: each column maps row names to values
        rows = dict.fromkeys(row for column in data.values() for row in column)
        return {name: [column.get(row) for row in rows] for name, column in data.items()}
    tables = [name for name, value in data.items() if _are_all(dict, value)]
    if len(tables) == 1:  # records beside some facts about them
        return {name: value for name, value in data.items() if name not in tables} | _from_records(data[tables[0]])
    return data


def _from_records(records: list[dict[str, Any]]) -> dict[str, Any]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}
