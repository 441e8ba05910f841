"""Data, labels and names as Python source."""

import base64
import builtins
import io
import keyword
import re
import unicodedata
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from modelspec.syntax.text import number_text

MOST_LISTED = 2000  # a larger array is packed

UNPACK = '''def unpack(text):
    """An array too long to list. To use your own table, replace each call with one of its columns."""
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))))'''

_RESERVED = "np pm pt pytensor io zlib base64 model coords idata data __name__ __debug__"
_RESERVED += " unpack between given_density recur"


class Identifiers:
    """Hands out Python names that are like the user's, and never the same one twice."""

    def __init__(self) -> None:
        self._taken = {*_RESERVED.split(), *keyword.kwlist, *dir(builtins)}
        self._counts: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        letters = (char if f"a{char}".isidentifier() else " " for char in unicodedata.normalize("NFKC", wanted))
        base = re.sub(" +", "_", "".join(letters).strip())[:60]
        base = unicodedata.normalize("NFKC", base if base.isidentifier() else f"x_{base}")
        name = base = base if base not in self._taken or base in self._counts else base + "_"
        while name in self._taken:
            self._counts[base] = self._counts.get(base, 1) + 1
            name = f"{base}_{self._counts[base]}"
        self._counts.setdefault(base, 1)
        self._taken.add(name)
        return name


def literal(value: object) -> str:
    """Source for a number, a text or another constant. `repr` is what keeps a user's text from becoming code."""
    if isinstance(value, str):
        text = repr(str(value))
        return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
    if isinstance(value, float):
        if np.isfinite(value):
            return number_text(value)
        return "np.nan" if np.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    return "..." if value is Ellipsis else repr(value)


def array_source(values: NDArray) -> str:
    if values.size > MOST_LISTED:
        buffer = io.BytesIO()
        np.save(buffer, values)
        return f'unpack("{base64.b64encode(zlib.compress(buffer.getvalue())).decode()}")'
    if not values.ndim:
        return f"np.array({literal(values.item())}, dtype=float)"
    if values.size > 1 and (values == values.flat[0]).all() and values.flat[0] in (0, 1) and values.dtype.kind == "f":
        return f"np.{'ones' if values.flat[0] else 'zeros'}({values.shape if values.ndim > 1 else len(values)})"
    if values.ndim == 2 and np.array_equal(values, np.eye(len(values))):
        return f"np.eye({len(values)})"
    whole = values.dtype.kind == "f" and (values == values.round()).all()
    listed = f"np.array({_listed(values.ravel().tolist())}{', dtype=float' if whole else ''})"
    return listed + (f".reshape{values.shape}" if values.ndim > 1 else "")


def labels_source(labels: list) -> str:
    if len(labels) > 3 and isinstance(first := labels[0], int) and labels == list(range(first, first + len(labels))):
        return f"range({first}, {first + len(labels)})"
    numbers = len(labels) > MOST_LISTED and not isinstance(labels[0], str)
    return array_source(np.array(labels)) if numbers else _listed(labels)


def _listed(items: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, items))}]"


def comment(text: str) -> str:
    """Whatever the text holds, none of it can end the comment."""
    lines = ("".join(char if char.isprintable() else " " for char in line) for line in text.strip().splitlines())
    return "\n".join(f"#   {line}".rstrip() for line in lines)
