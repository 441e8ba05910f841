"""Users' text, made safe to show."""

import re
import sys

# Control characters, which a terminal obeys, the overrides of text direction, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object, lines: bool = False) -> str:
    """Control characters are spelt out, as in `\\x1b`; so are line ends, unless the text is meant to have `lines`."""
    spelt = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
    return spelt if lines else spelt.replace("\n", "\\n")


def printable(text: object, lines: bool = False) -> str:
    """`visible`, and with escapes for what standard output can't encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return visible(text, lines).encode(encoding, "backslashreplace").decode(encoding)


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since labels often differ only at their ends."""
    if len(text) <= most:
        return text
    tail = (most - 3) // 2
    return f"{text[: most - 3 - tail]}...{text[len(text) - tail :]}"
