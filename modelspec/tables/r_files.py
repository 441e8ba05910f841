"""R's files: one object in .rds, or several by name in .rda and .RData."""

import codecs
from pathlib import Path
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, parse_data
from rdata.parser import RObjectType as Type

from modelspec.messages import listing
from modelspec.syntax import decode
from modelspec.tables.column import Unreadable
from modelspec.tables.problems import encoding_notes, quoted, refusal
from modelspec.tables.r_objects import Converter, pairs, unmarked_texts
from modelspec.tables.table import Contents

type Entry = tuple[str, Any]


def read_r_file(path: Path, sheet: str | int | None) -> Contents:
    """`sheet` names one of the objects in a workspace."""
    extension = ".rds" if path.suffix.lower() == ".rds" else ".rda"
    constructors = {**DEFAULT_ALTREP_MAP, b"deferred_string": _numbers_as_text}
    parsed = parse_data(path.read_bytes(), extension=extension, altrep_constructor_dict=constructors)
    encoding, notes = _encoding(parsed)
    converter = Converter(encoding)
    if parsed.object.info.type is Type.LIST:
        objects = {converter.text(name) or "": item for name, item in pairs(parsed.object)}
        entries, said = _workspace(converter, objects, sheet)
        notes += said
    else:
        entries = _table(converter, parsed.object)
    if not entries:
        raise refusal(
            "unusable-data",
            "The file holds no data frame, named list or matrix with column names.",
            'Save one from R: saveRDS(data.frame(x = x), "data.rds").',
        )
    return Contents(entries, notes)


def _numbers_as_text(state: RObject) -> tuple[Any, list[RObject]]:
    """What `as.character` gave. rdata would turn its NA into the text `nan`."""
    numbers = state.value[0]
    numbers.value = np.ma.filled(np.ma.asarray(numbers.value, float), np.nan)
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for at in np.flatnonzero(np.isnan(numbers.value)):
        texts[at].value = None
    return info, texts


def _encoding(parsed: RData) -> tuple[str, tuple[str, ...]]:
    """That of the R which wrote the file. Version 2 doesn't name it, and R in the C locale passes any bytes on."""
    if parsed.extra.encoding and codecs.lookup(parsed.extra.encoding).name != "ascii":
        return parsed.extra.encoding, ()
    text, encoding = decode(b"\n".join(dict.fromkeys(unmarked_texts(parsed.object))) + b"\n")
    return encoding, encoding_notes(text, encoding)


def _workspace(
    converter: Converter, objects: dict[str, RObject], sheet: str | int | None
) -> tuple[list[Entry], tuple[str, ...]]:
    """The chosen or only table, and any other objects whose names it lacks, as in R's `with(table, ...)`."""
    shown = {name: item for name, item in objects.items() if not name.startswith(".")}
    tables = [name for name, item in shown.items() if _is_table(converter, item, alone=len(shown) == 1)]
    if sheet is not None and sheet in objects:
        return _table(converter, objects[str(sheet)]), ()
    if sheet is not None or len(tables) > 1:
        wrong = "several tables" if sheet is None else f"no object {quoted(sheet)}"
        names = [quoted(name) for name in tables or objects]
        fix = f"Choose {listing(names, 12, 'or')}, with sheet={names[0]} or --sheet {names[0]}."
        raise refusal("sheet", f"The file has {wrong}.", fix)
    entries = _table(converter, shown.pop(tables[0])) if tables else []
    columns = {name for name, _ in entries}
    notes = [
        f"`{name}` is both an object and a column of `{tables[0]}`. The column is used."
        for name in shown
        if name in columns
    ]
    entries += [_list_entry(converter, name, item) for name, item in shown.items() if name not in columns]
    return entries, tuple(notes)


def _is_table(converter: Converter, item: RObject, *, alone: bool) -> bool:
    """A matrix among other objects is one variable, and a list with a class of its own is a model or the like."""
    if item.info.type is not Type.VEC:
        return alone and bool(converter.column_names(item))
    classes = converter.texts(item, "class")
    return "data.frame" in classes or (bool(converter.texts(item, "names")) and (alone or not classes))


def _table(converter: Converter, item: RObject) -> list[Entry]:
    """The columns of a data frame or a matrix, or the elements of a list; nothing for any other object."""
    if item.info.type is Type.VEC:
        named = [pair for pair in zip(converter.texts(item, "names"), item.value, strict=False) if pair[0]]
        if "data.frame" in converter.texts(item, "class"):
            return [(name, converter.values(name, column)) for name, column in named]
        return [_list_entry(converter, name, element) for name, element in named]
    names = converter.column_names(item)
    matrix = converter.values("", item)
    if not names or isinstance(matrix, Unreadable):
        return []
    return list(zip(names, matrix.reshape(-1, len(names)).T, strict=True))


def _list_entry(converter: Converter, name: str, item: RObject) -> Entry:
    """R has no scalars, only vectors of one."""
    values = converter.values(name, item)
    is_scalar = isinstance(values, np.ndarray) and values.shape == (1,)
    return name, values.reshape(()) if is_scalar else values
