"""Greek letters, and the plain meaning of each character outside ASCII."""

import re
import unicodedata

GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi "
            "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
        ),
        strict=True,
    )
)
GREEK_NAMES = frozenset(GREEK.values())
MACRON, OVERLINE = "\u0304", "\u0305"

_SPELLINGS = {
    "-": "−–—‐‑‒",
    "~": "∼˜〜⁓",
    "*": "×·⋅∙∗•",
    "/": "÷∕⁄",
    "^": "ˆ",
    "|": "∣∨│",
    "&": "∧",
    "!": "¬",
    ",": "、",
    "[": "【",
    "]": "】",
    "<=": "≤⩽≦",
    ">=": "≥⩾≧",
    "!=": "≠",
    "<-": "←",
    "=": "≔",
    ".*": "⊙∘",
    "...": "…⋯",
    " Inf ": "∞",
    MACRON: OVERLINE,
    "\n": "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029",
}
_PLAIN = {char: plain for plain, chars in _SPELLINGS.items() for char in chars}
_FULL_WIDTH_QUOTES = "＂＇｀"
MATHEMATICAL_SIGNS = frozenset("−∼×·⋅∙÷≤≥≠∣√∈∀")

# One character stands for each class, so that the lexer's patterns need no Unicode tables.
LETTER, GREEK_LETTER, SUBSCRIPT, SUPERSCRIPT = "é", "α", "₀", "⁰"
_SCRIPTS = {"<sub>": SUBSCRIPT, "<super>": SUPERSCRIPT}


def fold(char: str) -> str:
    """`char` as it would be typed on a plain keyboard; nothing, if it is invisible."""
    if char in _PLAIN:
        return _PLAIN[char]
    if unicodedata.category(char) == "Cf":
        return ""
    if char in _FULL_WIDTH_QUOTES or _script(char):
        return char
    plain = unicodedata.normalize("NFKC", char)
    return plain if len(plain) == 1 else char


def shape(char: str) -> str:
    """The stand-in for a folded character's class."""
    if char.isascii():
        return char
    if char in GREEK:
        return GREEK_LETTER
    category = unicodedata.category(char)
    return _script(char) or (LETTER if category[0] in "LM" or category == "Nd" else char)


def _script(char: str) -> str:
    return "" if char in "ªº™℠" else _SCRIPTS.get(unicodedata.decomposition(char).partition(" ")[0], "")


def spell_out(name: str) -> str:
    """`σ_α` as `sigma_alpha`. A word in Greek stays as it is."""
    lone_letter = r"(?<![^\W_])[Α-ω](?![^\W\d_])"
    return re.sub(lone_letter, lambda letter: GREEK.get(letter[0], letter[0]), unicodedata.normalize("NFC", name))
