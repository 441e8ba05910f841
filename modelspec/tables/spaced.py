"""Text whose values stand between spaces and tabs, as R's `read.table` takes it."""

import re
from collections import Counter
from collections.abc import Sequence

from modelspec.tables.header import has_years, is_value, names_units, reads_as_names
from modelspec.tables.numerals import is_number
from modelspec.tables.text import is_missing
from modelspec.tables.tidy import FOOT_ROWS, FOOTNOTE

_WORD = re.compile(r'"(?:[^"]|"")*"(?=[ \t\n]|$)|[^ \t\n]+')
_QUOTED_OR_TAB = re.compile(r'((?<![^ \t\n])"[^"\n]*")|\t')


def is_spaced(lines: list[str], mark: str | None, rows: Sequence[Sequence[str]]) -> bool:
    """Whether spaces split a file's first `lines` better than `mark`, the best other delimiter, does into `rows`."""
    words = [_words(line) for line in lines]
    table = _usual_rows(words)
    if not table or not _looks_like_a_table(words, table):
        return False
    if mark is None:
        return True
    if any(mark in word and not word.startswith('"') and not is_number(word) for at in table for word in words[at]):
        return False
    rival = _usual_rows(rows)
    if not rival:
        return True
    has_header = not _has_values(words[rival[0]]) or (rival[0] > 0 and len(rows[rival[0] - 1]) > 1)
    is_whole = has_header and all(at in rival for at in table if at > rival[0])
    return len(table) >= len(rival) and not is_whole


def with_plain_spaces(text: str, head: list[str]) -> str:
    """`text` with spaces for tabs and none at a line's end, and each title or footnote as one quoted value."""
    header = _header([_words(line) for line in head])
    titles = "".join(map(_as_one_value, head[:header]))
    rest = text[len("".join(head[:header])) :].removeprefix("# ")
    if "\t" in rest:
        rest = _QUOTED_OR_TAB.sub(lambda match: match[1] or " ", rest)
    body, *foot = re.sub(r"(?<! ) +\n", "\n", rest).rsplit("\n", FOOT_ROWS)
    foot = [_as_one_value(line) if FOOTNOTE.fullmatch(line) else f"{line}\n" for line in foot]
    return f"{titles}{body}\n{''.join(foot)}"


def _words(line: str) -> list[str]:
    """A footnote or a comment is one."""
    return [line] if FOOTNOTE.fullmatch(line) else _WORD.findall(line)


def _usual_rows(rows: Sequence[Sequence[str]]) -> list[int]:
    """The positions of the rows that have the commonest width above 1. The last rows settle a tie."""
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    width = max(widths, key=widths.__getitem__, default=None)
    return [at for at, row in enumerate(rows) if len(row) == width]


def _looks_like_a_table(words: list[list[str]], table: list[int]) -> bool:
    """Most rows are of one width, and numbers or quotes show that they are not one column of phrases."""
    first, rows = table[0], [words[at] for at in table]
    if 2 * len(table) <= len(words) - first or len(words) < 2:
        return False
    if first and len(words[first - 1]) == 1 and len(rows[0]) == 2 and _has_values(rows[0]):
        # One name over two words: R's row names and a column, or else `plot 1` or `5 mg`.
        are_row_names = len({row[0] for row in rows}) == len(rows)
        return are_row_names and all(is_value(row[1]) or is_missing(row[1]) or row[1][0] == '"' for row in rows)
    return any(word.startswith('"') or is_value(word) for row in rows[-FOOT_ROWS:] for word in row)


def _has_values(words: list[str]) -> bool:
    return any(is_value(word.strip('"')) or word in ("NA", ".") for word in words)


def _header(words: list[list[str]]) -> int:
    """The position of the row of names. A title may have any number of words, even as many as the table."""
    table = _usual_rows(words)
    first_data = next((at for at in table if _has_values(words[at]) and not _is_title(words, at)), None)
    if first_data is None:
        return table[0]
    first, last = ([word.strip('"') for word in words[at]] for at in (first_data, table[-1]))
    above = [at for at in range(first_data) if words[at] and not names_units(words[at])]
    wordy = [at for at in above if _could_name(words[at], len(first))]
    if wordy and wordy[-1] in table:
        return wordy[-1]
    if not above or (has_years(first) and not has_years(last)):
        return first_data
    comment = words[above[-1]][0].split()
    if comment[0] == "#" and len(comment) == len(first) + 1:  # NumPy's `savetxt` makes a comment of the names
        return above[-1]
    if wordy:
        return wordy[-1]
    return first_data if reads_as_names(first, [last]) else above[-1]


def _could_name(row: list[str], width: int) -> bool:
    """R leaves the column of row names without a name."""
    return len(row) in (width, width - 1) and not _has_values(row) and not names_units(row)


def _is_title(words: list[list[str]], at: int) -> bool:
    """Whether a row with a number, such as `Survey of 1990`, stands just above the names and their data."""
    below = [row for row in words[at + 1 : at + 5] if row]
    return len(below) > 1 and _could_name(below[0], len(words[at])) and not FOOTNOTE.fullmatch(below[0][0])


def _as_one_value(line: str) -> str:
    return '"' + line.strip().replace('"', '""') + '"\n'
