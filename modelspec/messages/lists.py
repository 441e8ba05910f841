"""The wording of lists, counts and names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=0.6)
    return folded[matches[0]] if matches else None


def listing(items: Sequence[object], most: int = 6, last: str = "and") -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    """`1 row`, `3 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rows_named(numbers: Sequence[object]) -> str:
    """`row 3`, `rows 1 and 5`."""
    return f"row{'' if len(numbers) == 1 else 's'} {listing(numbers)}"


def names(items: Iterable[str], most: int = 4, last: str = "and") -> str:
    """A listing of names, each marked as code."""
    return listing([f"`{item}`" for item in items], most, last)
