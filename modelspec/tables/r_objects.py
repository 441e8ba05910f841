"""The objects that `rdata` parses from an R file, as arrays.

rdata's own converter takes a file whole, so one function in it spoils the rest, and it drops repeated names.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject
from rdata.parser import RObjectType as Type

from modelspec.tables.column import Unreadable
from modelspec.tables.problems import refusal, unusable

SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
NUMBER_TYPES = {Type.LGL, Type.INT, Type.REAL, Type.CPLX}
# Their numbers are only a part of their meaning, the rest of which is in attributes or further vectors.
CLASS_FIXES = {"POSIXlt": "as.POSIXct", "Period": "as.numeric", "Interval": "as.numeric"}


def pairs(pairlist: RObject | None) -> Iterator[tuple[RObject, RObject]]:
    """The name and the value of each attribute, or of each object in a workspace."""
    while pairlist is not None and pairlist.tag is not None:
        symbol = pairlist.tag.referenced_object or pairlist.tag
        value, pairlist = pairlist.value
        yield symbol.value, value


def attributes(item: RObject) -> dict[str, RObject]:
    return {name.value.decode("latin-1"): value for name, value in pairs(item.attributes)}


def unmarked_texts(item: RObject) -> Iterator[bytes]:
    """The texts within `item` that are not ASCII, and don't say what they are."""
    if item.info.type is Type.CHAR:
        if item.value and not item.value.isascii() and not item.info.gp & (CharFlags.UTF8 | CharFlags.LATIN1):
            yield item.value
        return
    parts = list(attributes(item).values())
    if item.info.type in (Type.STR, Type.VEC):
        parts += item.value
    elif item.info.type is Type.LIST:
        parts += [part for pair in pairs(item) for part in pair]
    for part in parts:
        yield from unmarked_texts(part)


class Converter:
    """`encoding` is that of texts with no mark of their own."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding

    def text(self, char: RObject) -> str | None:
        if char.value is None:
            return None
        if char.info.gp & CharFlags.UTF8:
            return char.value.decode("utf-8", "backslashreplace")
        return char.value.decode("cp1252" if char.info.gp & CharFlags.LATIN1 else self._encoding, "backslashreplace")

    def texts(self, item: RObject, attribute: str) -> list[str]:
        """An attribute such as `names` or `class`; nothing if `item` lacks it."""
        found = attributes(item).get(attribute)
        return [] if found is None else [self.text(char) or "" for char in found.value]

    def column_names(self, matrix: RObject) -> list[str]:
        dimensions = attributes(matrix).get("dimnames")
        if dimensions is None or len(dimensions.value) != 2:
            return []
        return [self.text(char) or "" for char in dimensions.value[1].value or ()]

    def values(self, name: str, item: RObject) -> Any:
        """An array, a categorical or a list of those; or else why it is none."""
        classes = self.texts(item, "class")
        if awkward := next((kind for kind in classes if kind in CLASS_FIXES), None):
            fix = f"Convert it in R with {CLASS_FIXES[awkward]}(), and save it again."
            return Unreadable(refusal("unusable-column", f"Column `{name}` is of R's class {awkward}.", fix))
        if item.info.type is Type.VEC and not self.texts(item, "names"):
            return self._elements(name, item)
        if item.info.type is not Type.STR and item.info.type not in NUMBER_TYPES:
            return Unreadable(unusable(name, "an R object that is no vector or matrix"))
        if "factor" in classes:
            return self._factor(item, ordered="ordered" in classes)
        array = self._with_meaning(item, classes)
        if shape := attributes(item).get("dim"):
            array = array.reshape(shape.value, order="F")
        return array[:, 0] if array.shape[1:] == (1,) else array  # as `scale()` leaves it

    def _elements(self, name: str, unnamed_list: RObject) -> Any:
        elements = [self.values(name, element) for element in unnamed_list.value]
        if unreadable := next((element for element in elements if isinstance(element, Unreadable)), None):
            return unreadable
        return [element[0] if len(element) == 1 else element for element in elements]

    def _vector(self, item: RObject) -> Any:
        if item.info.type is Type.STR:
            return np.array([self.text(char) for char in item.value], dtype=object)
        return item.value

    def _with_meaning(self, item: RObject, classes: list[str]) -> Any:
        vector = self._vector(item)
        if "Date" in classes:
            return np.datetime64(0, "us") + _duration(vector, "days")
        if "POSIXct" in classes:
            return np.datetime64(0, "us") + _duration(vector, "secs")
        if "difftime" in classes:
            return _duration(vector, self.texts(item, "units")[0])
        if "integer64" in classes:
            return np.ma.masked_equal(np.asarray(vector, np.float64).view(np.int64), np.iinfo(np.int64).min)
        if "haven_labelled_spss" in classes or "labelled_spss" in classes:
            return np.ma.masked_where(self._declared_missing(item, np.ma.getdata(vector)), vector)
        return vector

    def _declared_missing(self, item: RObject, vector: Any) -> Any:
        """Where a column from SPSS has one of its codes for a missing value."""
        codes = {name: self._vector(value) for name, value in attributes(item).items()}
        missing = np.isin(vector, codes.get("na_values", []))
        if "na_range" in codes:
            low, high = codes["na_range"]
            missing |= [value is not None and low <= value <= high for value in vector.tolist()]
        return missing

    def _factor(self, item: RObject, *, ordered: bool) -> Any:
        """R's codes count from 1. `addNA` makes a missing value a level."""
        labels = self._vector(attributes(item)["levels"]).tolist()
        levels = pd.Categorical(labels, [label for label in dict.fromkeys(labels) if label is not None], ordered)
        return levels.take(np.ma.filled(item.value, 0) - 1, allow_fill=True)


def _duration(amounts: Any, unit: str) -> Any:
    return (np.ma.filled(np.ma.asarray(amounts, float), np.nan) * SECONDS_IN[unit] * 1e6).round().astype("m8[us]")
