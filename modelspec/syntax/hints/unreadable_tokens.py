"""Tokens that are wrong wherever they stand, explained in a beginner's words."""

from modelspec.messages import Problem
from modelspec.syntax.alphabet import GREEK_NAMES
from modelspec.syntax.hints.misspellings import misspelling_of
from modelspec.syntax.tokens import Token

UNREADABLE = ("UNCLOSED", "FOREIGN", "STRAY", "MACRO", "DOTS", "{", "}", "_")
BACK_QUOTES = "put back-quotes round a column's name if it has spaces or signs in it: `` `Body mass (g)` ``"
_ARGUMENTS = {
    **dict.fromkeys((r"\frac", r"\dfrac", r"\tfrac"), r"\frac{a}{b}"),
    **{command: command + "{x}" for command in (r"\sqrt", r"\bar", r"\overline", r"\hat", r"\tilde", r"\text")},
}


def unreadable(token: Token) -> Problem:
    match token.type:
        case "UNCLOSED":
            fix = "End the text with the same kind of quote, on the same line."
            return Problem("unclosed-quote", "This quote is never closed, or holds nothing.", token.span, fix)
        case "FOREIGN":
            fix = "Start a comment with `#`. To divide and round down, write `floor(a / b)`."
            return Problem("foreign-comment", f"`{token.value[:2]}` means nothing here.", token.span, fix)
        case "DOTS":
            return Problem("dots", "Dots can't stand for what is left out.", token.span, "Write every term out.")
        case "{" | "}":
            fix = "Use round brackets to group terms, and remove any other braces."
            return Problem("braces", "Curly braces mean nothing here.", token.span, fix)
        case "MACRO":
            return _unknown_command(token)
        case "_":
            return Problem("unexpected", "This subscript is empty.", token.span, r"Write it as in `\beta_{1}`.")
    shown = f"`{token.value}`" if token.value.isprintable() else f"The character U+{ord(token.value[0]):04X}"
    fixes = {
        "%": "Write a percentage as a proportion, such as `0.05`, and a remainder as `a - b * floor(a / b)`.",
        ".": "Remove it.",
        "\\": "Remove it: a statement goes on by itself after an operator, or inside a bracket.",
        "±": "Give a value and its error as a distribution, as in `Normal(10, 2)`.",
    }
    fix = fixes.get(token.value[0], f"Remove it, or {BACK_QUOTES}.")
    return Problem("stray-character", f"{shown} means nothing here.", token.span, fix)


def _unknown_command(token: Token) -> Problem:
    if token.value in (r"\sum", r"\prod"):
        fix = r"Write the terms out, or use a function of a vector, as in `\operatorname{sum}(v)` or `X @ \beta`."
        return Problem("latex-command", f"A spec has no `{token.value}` over an index.", token.span, fix)
    if token.value in _ARGUMENTS:
        fix = f"Write it as in `{_ARGUMENTS[token.value]}`."
        return Problem("latex-command", f"What follows `{token.value}` can't be read.", token.span, fix)
    commands = [*sorted(GREEK_NAMES, reverse=True), "times", "cdot", "frac", "sqrt"]
    close = misspelling_of(token.value[1:], commands, commands)
    fix = f"Write `\\{close}`." if close else r"Write it with signs, or as a function: `\operatorname{sum}(x)`."
    return Problem(
        "latex-command", f"The LaTeX command `{token.value}` is not one that a spec can use.", token.span, fix
    )
