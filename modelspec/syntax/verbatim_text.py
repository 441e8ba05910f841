"""Any name or label as LaTeX that shows it as text, and back.

Renderers disagree about escapes inside `\\text`, so each special character is set between pieces of text.
"""

import re
from itertools import groupby

from modelspec.messages import Span
from modelspec.syntax.alphabet import fold
from modelspec.syntax.tokens import Token

_SYMBOLS = {char: f"\\{char}" for char in "_%$#&{}"} | {
    "\\": r"{\backslash}",
    "~": r"{\sim}",
    "^": r"{\wedge}",
    "<": r"{\lt}",
    ">": r"{\gt}",
}
_CHARACTERS = {symbol: char for char, symbol in _SYMBOLS.items()}
_PIECE = r"\\text\{([^{}\\]*+)\}|\{\\scriptstyle\\text\{U\+((?:10|[0-9A-F])?[0-9A-F]{4})\}\}|" + "|".join(
    map(re.escape, _CHARACTERS)
)
_TEXT = r"\\(?:text(?:rm|it|bf|sf|tt|sc|normal)?|mbox) *\{(?:[^{}\\\n]|\\[^A-Za-z\n])*+\}"
VERBATIM = rf"\\mathtt\{{(?:{_PIECE})++\}}|{_TEXT}"
_LABEL = re.compile(r"""(?:["“'‘]|``)(.*?)(?:["”’]|''?)""", re.DOTALL)


def write_name(name: str) -> str:
    return rf"\mathtt{{{_pieces(name)}}}"


def write_label(label: str) -> str:
    if all(map(_is_safe, label)):
        return rf"\text{{“{label}”}}"
    return rf"\mathtt{{\text{{“}}{_pieces(label)}\text{{”}}}}"


def _pieces(text: str) -> str:
    runs = ((is_safe, "".join(run)) for is_safe, run in groupby(text, _is_safe))
    return "".join(rf"\text{{{run}}}" if is_safe else "".join(map(_symbol, run)) for is_safe, run in runs)


def _is_safe(char: str) -> bool:
    return char.isprintable() and char not in _SYMBOLS and char not in "“”`" and fold(char) not in ("{", "}", "\\")


def _symbol(char: str) -> str:
    return _SYMBOLS.get(char) or rf"{{\scriptstyle\text{{U+{ord(char):04X}}}}}"


def read_verbatim(written: str, span: Span) -> Token:
    """The name or label in what `write_name` and `write_label` give, or the WORDS of a `\\text{...}`."""
    command, _, content = written[:-1].partition("{")
    if command == r"\mathtt":
        text = "".join(map(_character, re.finditer(_PIECE, content)))
        is_label = content.startswith(r"\text{“")
        return Token("STRING", text[1:-1], span) if is_label else Token("NAME", text, span, "quoted")
    text = re.sub(r"\\(.)", r"\1", content)
    label = _LABEL.fullmatch(text.strip())
    return Token("STRING", label[1], span) if label else Token("WORDS", text.strip(), span)


def _character(piece: re.Match[str]) -> str:
    return chr(int(piece[2], 16)) if piece[2] else _CHARACTERS.get(piece[0], piece[1])
