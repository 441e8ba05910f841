"""Names, labels, numbers and sums as a spec spells them. A user's name or label only ever goes through `to_text`."""

import math
import re
from collections.abc import Iterable, Sequence

from modelspec.syntax import canonical_name, to_text, tree
from modelspec.tables import Label

ROUND_SCALES = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
LINE_WIDTH = 100


class Names:
    """Gives out names that no column and no other variable has."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._taken: set[str] = set()
        for column in columns:
            self._taken |= {column, column if column.isascii() else canonical_name(column)}

    def fresh(self, *stems: str) -> str:
        """The stems joined by `_`, as the spec spells that name. One that is taken gets a number."""
        wanted = name = "_".join(filter(None, stems))
        copies = 1
        while name in self._taken:
            copies += 1
            name = f"{wanted}_{copies}"
        self._taken.add(name)
        return to_text(tree.Name(name))


def stem_of(text: str) -> str:
    """What a column, a label or an expression adds to a name: `log_x` for `log(x)`."""
    return "_".join(re.findall(r"\w+(?:\.\w+)*", text)) or "term"


def label_text(label: Label) -> str:
    if isinstance(label, str):
        return to_text(tree.Text(label))
    return str(label)


def factor_text(node: tree.Expr) -> str:
    """An expression, in brackets if it needs them as part of a product."""
    is_power = isinstance(node, tree.Operation) and node.operators == ("^",)
    needs_brackets = isinstance(node, tree.Operation | tree.Unary) and not is_power
    return f"({to_text(node)})" if needs_brackets else to_text(node)


def number_text(value: float) -> str:
    text = f"{value + 0.0:.15g}"  # adding 0 drops the sign of -0
    return re.sub(r"e\+?(-?)0*", r"e\1", text)


def round_scale(value: float) -> str:
    """The round number that is nearest to a positive one, by ratio."""
    power = math.floor(math.log10(value))
    leading = min(ROUND_SCALES, key=lambda candidate: abs(math.log(candidate * 10.0**power / value)))
    return number_text(float(f"{leading}e{power}"))


def rounded(value: float, spread: float) -> float:
    """`value` with the digits dropped that are small beside `spread`. It moves by an eighth of that at most."""
    return round(float(value), -math.floor(math.log10(spread / 4)))


def weighted_sum(constant: float, parts: Iterable[tuple[float, str]]) -> str:
    """Such as `300 - 4.5 * b_Days`."""
    text = number_text(constant) if constant else ""
    for weight, part in parts:
        product = part if abs(weight) == 1 else f"{number_text(abs(weight))} * {part}"
        if text:
            text += f" {'-' if weight < 0 else '+'} {product}"
        else:
            text = f"-{product}" if weight < 0 else product
    return text or "0"


def definition(left: str, terms: Sequence[str]) -> str:
    """`left = a + b + ...`, over several lines if it is long."""
    first, *others = terms or ["0"]
    lines = [f"{left} = {first}"]
    for term in others:
        if len(lines[-1]) + len(term) + len(" +  +") > LINE_WIDTH:
            lines[-1] += " +"
            lines.append(f"    {term}")
        else:
            lines[-1] += f" + {term}"
    return "\n".join(lines)


def comment(text: str) -> str:
    """`text` on one line, so that none of it can be read as a statement."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
