"""The `data = list(...)` and `constraints = list(...)` of a pasted call."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from modelspec.messages import Finding, SpecError, listing
from modelspec.syntax.limits import MOST_PASTED_VALUES, too_many_values
from modelspec.syntax.tokens import NUMBER, Token, cover, mistake, split_at_commas, type_at, with_depths
from modelspec.syntax.tree import Constraint, Name

type Value = float | str | None

_WORDS: dict[str, Value] = {"TRUE": 1.0, "FALSE": 0.0, "NA": None}
_BOUND = re.compile(rf"(lower|upper)=([-+]?{NUMBER})")


@dataclass
class CallSettings:
    """What a call's arguments add to the spec."""

    data: dict[str, float | tuple[Value, ...]] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    _ignored: list[Token] = field(default_factory=list)
    _not_literal: list[Token] = field(default_factory=list)
    _room: int = MOST_PASTED_VALUES

    def read_argument(self, tokens: Sequence[Token]) -> None:
        """One argument of the call. One without a name is the data."""
        is_named = type_at(tokens, 1) == "="
        value = tokens[2:] if is_named else tokens
        entries = _entries(value, "list", "data.frame")
        if is_named and tokens[0].is_word("constraints"):
            self.constraints += map(_constraint, [list(tokens)] if entries is None else entries)
        elif entries is not None and (not is_named or tokens[0].is_word("data")):
            for entry in entries:
                self._read_data(entry)
        else:
            self._ignored.append(tokens[0])

    def read_row(self, tokens: Sequence[Token]) -> None:
        """A row of LaTeX that stands for such an argument."""
        span = tokens[0].span
        start = [Token("NAME", tokens[0].value, span), Token("=", "=", span), Token("NAME", "list", span)]
        self.read_argument([*start, *tokens[1:]])

    def notes(self) -> tuple[Finding, ...]:
        reasons = [
            ("ignored-arguments", self._ignored, "These arguments of the pasted call were ignored: {}."),
            ("ignored-data", self._not_literal, "The pasted call takes {} from R, so the data given here is used."),
        ]
        return tuple(
            Finding(code, "note", text.format(listing([f"`{name.value}`" for name in names])), names[0].span.line)
            for code, names, text in reasons
            if names
        )

    def _read_data(self, entry: Sequence[Token]) -> None:
        name, value = entry[0], entry[2:]
        values = self._values(value) if name.type in ("NAME", "STRING") and type_at(entry, 1) == "=" else None
        if values is None:
            self._not_literal.append(name)
        elif name.value in self.data:
            raise mistake("repeated-data", f"`{name.value}` is in the data twice.", name, "Keep one of the two.")
        else:
            is_scalar = len(values) == 1 and not value[0].is_word("c")
            self.data[name.value] = values[0] if is_scalar and isinstance(values[0], float) else tuple(values)

    def _values(self, tokens: Sequence[Token]) -> list[Value] | None:
        entries = _entries(tokens, "c")
        values: list[Value] = []
        for entry in [tokens] if entries is None else entries:
            if (items := _literal(entry)) is None:
                return None
            self._room -= len(items[: MOST_PASTED_VALUES + 1])
            if self._room < 0:
                raise SpecError(too_many_values(cover(entry[0], entry[-1])))
            values += [float(item) if isinstance(item, int) else item for item in items]
        return values


def _entries(tokens: Sequence[Token], *functions: str) -> list[list[Token]] | None:
    """The arguments, if `tokens` is one call of one of `functions`."""
    outermost = [token.type for depth, token in with_depths(tokens) if depth <= 0]
    return split_at_commas(tokens[2:-1]) if outermost == ["NAME", "(", ")"] and tokens[0].is_word(*functions) else None


def _literal(tokens: Sequence[Token]) -> Sequence[Value] | None:
    """The values of `2.5`, `-3L`, `"oak"`, `NA` or `1:10`."""
    match [token.value if token.is_word("L") else token.type for token in tokens]:
        case ["STRING"]:
            return [tokens[0].value]
        case ["NAME"] if tokens[0].is_word(*_WORDS):
            return [_WORDS[tokens[0].value]]
        case ["NUMBER"] | ["NUMBER", "L"] | ["-", "NUMBER"] | ["-", "NUMBER", "L"]:
            value = float("".join(token.value for token in tokens if token.type != "NAME"))
            return [value] if math.isfinite(value) else None
        case ["NUMBER", ":", "NUMBER"] if all(re.fullmatch("[0-9]{1,15}", end.value) for end in tokens[::2]):
            first, last = int(tokens[0].value), int(tokens[2].value)
            return range(first, last + 1) if first <= last else range(first, last - 1, -1)
    return None


def _constraint(entry: Sequence[Token]) -> Constraint:
    span = cover(entry[0], entry[-1])
    is_text = [token.type for token in entry] in (["NAME", "=", "STRING"], ["STRING", "=", "STRING"])
    parts = [_BOUND.fullmatch(part) for part in entry[-1].value.replace(" ", "").split(",")]
    bounds = {part[1]: float(part[2]) for part in parts if part and math.isfinite(float(part[2]))}
    name = Name(entry[0].value, span=entry[0].span)
    constraint = Constraint(name, bounds.get("lower"), bounds.get("upper"), span=span)
    if not is_text or len(bounds) != len(parts):
        fix = 'Write it as in `constraints = list(p = "lower=0,upper=1")`.'
        raise mistake("bad-constraint", "A constraint must give a name its bounds, as numbers.", constraint, fix)
    if bounds.get("lower", -math.inf) >= bounds.get("upper", math.inf):
        raise mistake("bad-constraint", "No value lies between these bounds.", constraint, "Put `lower` below `upper`.")
    return constraint
