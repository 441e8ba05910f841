"""Text to tokens, with spans in the text as the user wrote it."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache

from modelspec.messages import Span, SpecError
from modelspec.syntax.alphabet import GREEK, MACRON, MATHEMATICAL_SIGNS, OVERLINE, fold, shape, spell_out
from modelspec.syntax.limits import LONGEST_NAME, name_too_long
from modelspec.syntax.tokens import NUMBER, Token
from modelspec.syntax.verbatim_text import VERBATIM, read_verbatim

_SYNONYMS = {"**": "^", "||": "|", "&&": "&", ".^": "^", ":=": "=", "’": "'", "′": "'"}
_ESCAPE = re.compile(r"""\\(?:([\\"'`])|(?:u|U00(?:0[0-9a-f]|10))[0-9a-fA-F]{4})""")
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|["“”„＂][^"“”＂\n]*+["“”＂]|['‘’＇][^'‘’＇\n]*+['‘’＇]"""
_QUOTED = r"`(?:[^`\\\n]|\\.)++`|｀[^｀\n]++｀"
_PRIME = r"(?<=[\w)\]}`'’′])['’′]"

# These match the text's shape (see `alphabet.shape`), and are tried in order.
_PLAIN = {
    "space": r"[ \t]+|#.*|(?<![^\n])```[a-z]*(?![^\n])",
    "NEWLINE": r"\n",
    "prime": _PRIME,
    "STRING": _STRING,
    "quoted": _QUOTED,
    "UNCLOSED": r"""["“”„＂'‘’＇`｀].*""",
    "FOREIGN": r"//.*|/\*.*",
    "NUMBER": NUMBER,
    "name": r"[A-Za-z_éα][A-Za-z0-9_éα]*(?:\.[A-Za-z0-9_éα]+)*",
    "subscript": r"₀+",
    "superscript": r"⁰+",
    "DOTS": r"\.\.+",
    "sign": r"<<-|<-|[<>=!:]=|\*\*|\|\||&&|%\*%|\.[*/^]|[-+*/^@<>=!~&|()\[\]{},;:?]",
    "STRAY": r"%[^%\s]{0,8}%|.",
}
_LATEX = {
    "verbatim": VERBATIM,
    "font": r"\\(?:math[a-z]+|operatorname\*?|boldsymbol|bm) *\{(?! *-)(?:[A-Za-z0-9éα. -]|\\[_ ,])++\}",
    "layout": r"\\(?:begin *\{(?:array|alignat\*?|alignedat)\}|label|tag\*?|[hv]space\*?|h?phantom|color|textcolor)"
    r" *\{[^{}\n]*+\}|\\(?:left|right)\.|(?<![0-9])%(?!\*%).*",
    "row": r"\\\\(?:\[[-0-9. ]+[a-z]{2}\])?|\\(?:begin|end) *\{(?:align|eqn|equation|gather|split|array|multline|"
    r"displaymath|flalign)[a-z]*\*?\}|\$+|\\[\[\]()]",
    "MACRO": r"\\(?:[A-Za-z]+|.)",
    "underscore": "_",
    **_PLAIN,
    "name": r"[A-Za-zéα](?:[A-Za-z0-9éα]|\\_|\.(?=[A-Za-z0-9éα]))*",
}
_LATEX_MARKS = re.compile(r"\\[A-Za-z\\]|\$\$|^[ \t]*\$|[_^]\{", re.MULTILINE)
_FACTORS = re.compile(r"(?:α[0-9]*(?=[A-Za-z])|[A-Za-z][A-Za-z0-9]*(?=α(?![αé])))")


@cache
def _pattern(latex: bool) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in (_LATEX if latex else _PLAIN).items()))


class Lexer:
    """The tokens of `source`. `latex` and `mathematical` say which spelling it is in."""

    def __init__(self, source: str) -> None:
        self._source = source
        folded = {char: fold(char) for char in set(source)}
        self._text = "".join(map(folded.__getitem__, source))
        self._origins = [position for position, char in enumerate(source) for _ in folded[char]]
        self._shape = self._text.translate({ord(char): shape(char) for char in set(self._text)})
        self._line_starts = [0]
        for line in source.splitlines(keepends=True):
            self._line_starts.append(self._line_starts[-1] + len(line))
        code = [match for match in _pattern(False).finditer(self._shape) if not _is_prose(match)]
        self.latex = any(_LATEX_MARKS.search(self._shape, *_with_neighbour(match)) for match in code)
        matches = _pattern(self.latex).finditer(self._shape)
        self.tokens = [token for match in matches for token in self._tokens(match.lastgroup or "", *match.span())]
        self.mathematical = self.latex or any(map(self._is_mathematical, self.tokens))

    def _is_mathematical(self, token: Token) -> bool:
        first = self._source[token.span.start]
        return token.style == "symbol" or token.type == "BAR" or first in MATHEMATICAL_SIGNS or shape(first) in "₀⁰"

    def _span(self, start: int, end: int) -> Span:
        first = self._origins[start]
        return Span(first, self._origins[end - 1] + 1, bisect_right(self._line_starts, first))

    def _tokens(self, kind: str, start: int, end: int) -> Iterator[Token]:
        if kind in ("space", "layout"):
            return
        text, span = self._text[start:end], self._span(start, end)
        written = self._source[span.start : span.end]
        if kind in ("name", "font") and len(text) > LONGEST_NAME:
            raise SpecError(name_too_long(span))
        match kind:
            case "name" if self._text[start - 1 : end] == "`" + MACRON:
                pass
            case "name":
                yield from self._names(start, end)
            case "sign" | "prime":
                yield Token("/" if text == "./" else _SYNONYMS.get(text, text), text, span)
            case "STRING":
                yield Token("STRING", _unquote(written), span)
            case "quoted":
                yield Token("BAR" if self._text[end : end + 1] == MACRON else "NAME", _unquote(written), span, "quoted")
            case "subscript" | "superscript":
                yield from _script("_" if kind == "subscript" else "^", text, span)
            case "verbatim":
                yield read_verbatim(written, span)
            case "font":
                yield _in_font(text, span)
            case _:
                yield Token({"row": "NEWLINE", "underscore": "_"}.get(kind, kind), text, span)

    def _names(self, start: int, end: int) -> Iterator[Token]:
        """One name, but for a lone Greek letter beside Latin ones: `βx` is two."""
        while factor := _FACTORS.match(self._shape, start, end):
            yield self._name(start, factor.end())
            start = factor.end()
        yield self._name(start, end)

    def _name(self, start: int, end: int) -> Token:
        text, span = self._text[start:end].replace("\\", ""), self._span(start, end)
        letters = unicodedata.normalize("NFD", text)
        if letters[1:] == MACRON:
            return Token("BAR", spell_out(letters[0]), span)
        if len(text) > 1 and self._source[span.end - 1] == OVERLINE:
            return Token("BAR", spell_out(text[:-1]), span)
        name = spell_out(text)
        return Token("NAME", name, span, "symbol" if text[0] in GREEK and name[0].isascii() else "bare")


def _in_font(text: str, span: Span) -> Token:
    command, _, content = text[:-1].partition("{")
    word = spell_out(re.sub(r"\\[ ,]|[\\ ]", "", content))
    if re.fullmatch(NUMBER, word):
        return Token("NUMBER", word, span)
    return Token("NAME", word, span, "function" if "operatorname" in command else "font")


def _is_prose(match: re.Match[str]) -> bool:
    return match.lastgroup in ("space", "STRING", "quoted", "FOREIGN")


def _with_neighbour(match: re.Match[str]) -> tuple[int, int]:
    return match.start(), match.end() + 1


def _unquote(written: str) -> str:
    return _ESCAPE.sub(lambda found: found[1] or chr(int(found[0][2:], 16)), written[1:-1])


def _script(mark: str, text: str, span: Span) -> Iterator[Token]:
    """`ᵢ` as `_{i}`, and `⁻¹` as `^{-1}`."""
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    if mark + plain == "^T":
        yield Token("'", "'", span)
        return
    yield from (Token(mark, mark, span), Token("{", "{", span))
    for number, name, other in re.findall(r"([0-9]+)|([^\W\d]+)|(.)", plain):
        yield Token("NUMBER" if number else "NAME" if name else other, number or spell_out(name) or other, span)
    yield Token("}", "}", span)
