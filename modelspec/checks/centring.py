"""Slopes of uncentred predictors, whose centring changes nothing but the meaning of an intercept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.checks.spec_edit import SpecEdit
from modelspec.functions.operations import Array
from modelspec.ir.editing import with_expressions
from modelspec.ir.facts.group_effects import centre_of
from modelspec.ir.facts.parameter_roles import ParameterRoles

UNCENTRED = 1.5  # a predictor's mean over its sd: above that of a balanced dummy, below that of values from 0 up


@dataclass(frozen=True, eq=False)
class Centring:
    """`slope` times `predictor` is the `product`. Centring that adds `offset` times the slope to the `intercept`."""

    slope: str
    intercept: str
    columns: list[str]
    product: ir.Apply
    predictor: ir.Expr
    mean: float
    offset: float


def is_uncentred(model: ir.Model, predictor: ir.Expr) -> bool:
    if not model.is_known(predictor):
        return False
    values = ir.known_value(model, predictor)
    return bool(0 < UNCENTRED * np.nanstd(values) < abs(np.nanmean(values)))


def centrings(roles: ParameterRoles) -> list[Centring]:
    """One for each such slope, unless another term reads its columns too, as a square or an interaction does."""
    model = roles.model
    roots = [part for variable in model.variables.values() for part in variable.expressions]
    every = list(ir.nodes(*roots, *(expectation.condition for expectation in model.expectations)))
    reads = [*roots, *(operand for node in every for operand in node.operands)]
    uses = Counter(node.name for node in reads if isinstance(node, ir.Ref))
    free = {parameter.name for parameter in roles.stated if uses[parameter.name] == 1 and not parameter.hidden}
    readers = Counter(column for slope in roles.multipliers for column in roles.columns(slope))
    inner = {operand for node in every if _is_sum(node) for operand in node.operands}
    found: dict[str, Centring] = {}
    for total in (node for node in every if _is_sum(node) and node not in inner):
        terms = list(_terms(model, total))
        for sign, term in terms:
            for slope, predictor in _factors(term):
                is_alone = all(readers[column] == 1 for column in roles.columns(slope))
                if slope not in free or predictor.rank != 1 or not is_alone or not is_uncentred(model, predictor):
                    continue
                for own_sign, intercept in _intercepts(model, terms, free, model.dims_of(slope)):
                    mean = float(np.nanmean(ir.known_value(model, predictor)))
                    assert isinstance(term, ir.Apply)
                    offset = sign * own_sign * mean
                    found.setdefault(
                        slope, Centring(slope, intercept, roles.columns(slope), term, predictor, mean, offset)
                    )
    return list(found.values())


def centred_model(model: ir.Model, chosen: Sequence[Centring]) -> ir.Model:
    by_product: dict[ir.Expr, Centring] = {centring.product: centring for centring in chosen}

    def change(node: ir.Expr) -> ir.Expr:
        if (centring := by_product.get(node)) is None:
            return node
        return node.with_operands(
            tuple(part - centring.mean if part is centring.predictor else part for part in node.operands)
        )

    edit = partial(ir.substitute, change=change)
    return replace(
        model, variables={name: with_expressions(variable, edit) for name, variable in model.variables.items()}
    )


def centred_draws(draws: Mapping[str, Array], chosen: Iterable[Centring]) -> dict[str, Array]:
    """The same fit, with each intercept at the predictors' means."""
    moved = dict(draws)
    for centring in chosen:
        intercept = moved[centring.intercept]
        moved[centring.intercept] = intercept + centring.offset * ir.raise_rank(
            draws[centring.slope], intercept.ndim - 1
        )
    return moved


def centred_spec(model: ir.Model, chosen: Iterable[Centring]) -> SpecEdit:
    edit = SpecEdit(model)
    for centring in chosen:
        edit.centre_predictor_of(centring.slope)
    return edit


def columns_of(chosen: Iterable[Centring]) -> list[str]:
    return list(dict.fromkeys(column for centring in chosen for column in centring.columns))


def _is_sum(node: ir.Expr) -> bool:
    return isinstance(node, ir.Apply) and node.operation in ("add", "sub")


def _terms(model: ir.Model, total: ir.Expr) -> Iterator[tuple[int, ir.Expr]]:
    """The terms of a sum, each with its sign."""
    pending = [(1, total)]
    while pending:
        sign, node = pending.pop()
        node = model.resolved(node)
        if isinstance(node, ir.Apply) and _is_sum(node):
            later = -sign if node.operation == "sub" else sign
            pending += [*((later, operand) for operand in node.operands[:0:-1]), (sign, node.operands[0])]
        else:
            yield sign, node


def _name_in(node: ir.Expr) -> str:
    """The `a` of `a` or `a[g]`."""
    base = node.base if isinstance(node, ir.Take) else node
    return base.name if isinstance(base, ir.Ref) else ""


def _factors(term: ir.Expr) -> list[tuple[str, ir.Expr]]:
    """Each way to read a product of two as a name times the other factor."""
    if not (isinstance(term, ir.Apply) and term.operation == "mul" and len(term.operands) == 2):
        return []
    first, second = term.operands
    return [(_name_in(first), second), (_name_in(second), first)]


def _intercepts(
    model: ir.Model, terms: list[tuple[int, ir.Expr]], free: set[str], dims: tuple[str, ...]
) -> list[tuple[int, str]]:
    """The parameters that can take up a shift along `dims`, single numbers first. A hierarchy's is its centre."""
    found = []
    for sign, term in terms:
        name = _name_in(term)
        owner = model.variables.get(name)
        if name not in free and isinstance(owner, ir.Parameter) and (centre := centre_of(owner.prior)):
            name = _name_in(centre)
        if name in free and dims in ((), model.dims_of(name)):
            found.append((sign, name))
    return sorted(found, key=lambda pair: len(model.dims_of(pair[1])))
