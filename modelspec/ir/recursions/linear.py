"""Recursions that are linear in their states, such as ARMA, smoothing and learning rules, or in their squares: GARCH.

All that isn't the running sum can then be worked out for every row at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

from modelspec.ir.expressions import Apply, Const, Expr, apply, const, nodes
from modelspec.ir.recursions.node import Past, Recursion

type _Terms = dict[Past | None, Expr]  # the coefficient of each past, and under None the rest

_ZERO, _ONE = const(0.0), const(1.0)


@dataclass(frozen=True)
class Term:
    """Adds `coefficient` times `past` to a state."""

    state: int
    past: Past
    coefficient: Expr


@dataclass(frozen=True)
class LinearRecursion:
    """On some scale, each state is its offset plus its terms. The `results` take them back to their own scale.

    All are formulas of the recursion's inputs. In `results`, a `Past` of 0 steps is the value on the linear scale.
    """

    offsets: tuple[Expr, ...]
    terms: tuple[Term, ...]
    results: tuple[Expr, ...]


@dataclass(frozen=True)
class _Scale:
    """`onto` puts a value on the scale, and `back` undoes that. The others find the x in onto(x) and back(x)."""

    onto: Callable[[Expr], Expr]
    back: Callable[[Expr], Expr]
    inside_onto: Callable[[Expr], Expr | None]
    inside_back: Callable[[Expr], Expr | None]


def _same(value: Expr) -> Expr:
    return value


def _inside(operation: str, exponent: float | None = None) -> Callable[[Expr], Expr | None]:
    """Finds the x of `operation(x)`, or of `x ^ exponent`."""

    def inside(node: Expr) -> Expr | None:
        match node:
            case Apply("pow", (base, Const(power))) if power == exponent:
                return base
            case Apply(name, (operand,)) if name == operation:
                return operand
        return None

    return inside


_SCALES = (
    _Scale(_same, _same, _same, _same),
    _Scale(lambda x: x**2, lambda x: apply("sqrt", x), _inside("square", 2), _inside("sqrt", 0.5)),
    _Scale(lambda x: apply("log", x), lambda x: apply("exp", x), _inside("log"), _inside("exp")),
)


def as_linear(recursion: Recursion) -> LinearRecursion | None:
    """The recursion's linear form, on the first scale on which it has one."""
    varying: set[Expr] = set(recursion.pasts)
    for node in nodes(*recursion.formulas):
        if not varying.isdisjoint(node.operands):
            varying.add(node)
    for scale in _SCALES:
        reader = _Reader(scale, varying)
        try:
            sums = [reader.on_scale(formula) for formula in recursion.formulas]
        except _NotLinear:
            continue
        terms = [Term(state, past, own[past]) for state, own in enumerate(sums) for past in own if past is not None]
        results = [reader.result(formula, Past(state, 0)) for state, formula in enumerate(recursion.formulas)]
        return LinearRecursion(tuple(own.get(None, _ZERO) for own in sums), tuple(terms), tuple(results))
    return None


class _NotLinear(Exception):
    """A formula is not linear on the scale that was tried."""


class _Reader:
    """Takes formulas apart on one scale. `varying` holds the nodes that read a past."""

    def __init__(self, scale: _Scale, varying: set[Expr]) -> None:
        self.scale, self.varying = scale, varying
        self._read: dict[Expr, _Terms] = {}

    def on_scale(self, formula: Expr) -> _Terms:
        if formula not in self.varying:
            return {None: self.scale.onto(formula)}
        if self._is_choice(formula):
            test, yes, no = formula.operands
            return _chosen(test, self.on_scale(yes), self.on_scale(no))
        inner = self.scale.inside_back(formula)
        if inner is None:
            raise _NotLinear
        return self._terms(inner)

    def result(self, formula: Expr, solved: Past) -> Expr:
        """A start is kept as it is, since its square has lost its sign."""
        if self.scale.back is _same:
            return solved
        if self._is_choice(formula):
            test, yes, no = formula.operands
            return apply("where", test, self.result(yes, solved), self.result(no, solved))
        return self.scale.back(solved) if formula in self.varying else formula

    def _is_choice(self, node: Expr) -> bool:
        return isinstance(node, Apply) and node.operation == "where" and node.operands[0] not in self.varying

    def _terms(self, node: Expr) -> _Terms:
        if node not in self._read:
            self._read[node] = self._taken_apart(node)
        return self._read[node]

    def _taken_apart(self, node: Expr) -> _Terms:
        if node not in self.varying:
            return {None: node}
        if isinstance(past := self.scale.inside_onto(node), Past):
            return {past: _ONE}
        varying = [operand for operand in node.operands if operand in self.varying]
        fixed = [operand for operand in node.operands if operand not in self.varying]
        match node:
            case Apply("add", operands):
                return _summed([*map(self._terms, operands)])
            case Apply("sub", (left, right)):
                return _summed([self._terms(left), _mapped(self._terms(right), Expr.__neg__)])
            case Apply("neg", (operand,)):
                return _mapped(self._terms(operand), Expr.__neg__)
            case Apply("mul") if len(varying) == 1:
                return _mapped(self._terms(varying[0]), lambda part: _product(*fixed, part))
            case Apply("div", (top, bottom)) if bottom not in self.varying:
                return _mapped(self._terms(top), lambda part: part / bottom)
            case Apply(_, (test, yes, no)) if self._is_choice(node):
                return _chosen(test, self._terms(yes), self._terms(no))
        raise _NotLinear


def _mapped(terms: _Terms, change: Callable[[Expr], Expr]) -> _Terms:
    return {past: change(part) for past, part in terms.items()}


def _product(*factors: Expr) -> Expr:
    kept = [factor for factor in factors if factor is not _ONE]
    return kept[0] if len(kept) == 1 else apply("mul", *kept)


def _summed(sums: list[_Terms]) -> _Terms:
    total: _Terms = {}
    for terms in sums:
        for past, part in terms.items():
            total[past] = total[past] + part if past in total else part
    return total


def _chosen(test: Expr, yes: _Terms, no: _Terms) -> _Terms:
    return {past: apply("where", test, yes.get(past, _ZERO), no.get(past, _ZERO)) for past in yes | no}
