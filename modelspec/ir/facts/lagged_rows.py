"""Which rows a per-row expression reads, through its lags."""

from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.distributions import Distribution, Mixture, families_of, untruncated
from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Apply, Const, Data, Expr, Lag, LogDensity, Lookup, Ref, Take, nodes
from modelspec.ir.model import Definition, Model
from modelspec.ir.recursions.node import Input, Recursion
from modelspec.ir.row_selection import along_rows

type Mask = NDArray[np.bool_]


def undefined_rows(model: Model, roots: Iterable[Expr], size: int, unusable: Mapping[str, Mask]) -> Mask:
    """The rows, of `size`, in which any of `roots` reads a time before the start, or a column's `unusable` row."""
    roots = list(roots)
    formulas = _formulas_behind(model, roots)
    found: dict[Expr, Mask | None] = {}  # None where there are no such rows
    for node in nodes(*formulas.values(), *roots):
        match node:
            case Ref(name) if name in formulas:
                found[node] = found.get(formulas[name])
            case Ref(name) | Data(name):
                found[node] = unusable.get(name)
            case Lag(base, (Const(positions),)):
                found[node] = np.isnan(positions)
                if (in_base := found[base]) is not None:
                    found[node] = np.isnan(positions) | in_base[np.nan_to_num(positions).astype(np.intp)]
            case Take(Apply("transpose") as matrix, (Expr(rank=0),)):
                found[node] = found[matrix]
            case Take(_, positions):
                lacking = [np.isnan(at.value) for at in positions if isinstance(at, Const) and at.rank == 1]
                found[node] = _either([*lacking, *(found[at] for at in positions)])
            case Apply("where", (test, chosen, other)) if (holds := known_test(model, test)) is not None:
                branches = [(holds, found[chosen]), (~holds, found[other])]
                found[node] = _either([found[test], *(own & rows for own, rows in branches if rows is not None)])
            case Apply("is_missing" | "fill"):
                found[node] = None
            case Apply() | LogDensity() | Lookup() if node.rank:
                found[node] = _either([found[operand] for operand in node.operands])
            case _:
                found[node] = None
    return np.asarray(_either([np.zeros(size, bool), *(found[root] for root in roots)]))


def _either(masks: list[Mask | None]) -> Mask | None:
    """The rows that are in any of the masks. Those of another length than the first are not of its rows."""
    given = sorted((mask for mask in masks if mask is not None), key=lambda mask: -mask.ndim)
    alike = [mask for mask in given if mask.shape in ((), given[0].shape)]
    return reduce(np.logical_or, alike) if alike else None


def rows_read(model: Model, roots: Iterable[Expr], rows: Mask | None) -> dict[str, Mask | None]:
    """For each column, the rows of it whose values `roots` need in their `rows`. None stands for all.

    The gaps of an imputed column are not needed.
    """
    columns: dict[str, Mask | None] = {}
    for node, own in rows_wanted(model, roots, rows).items():
        if isinstance(node, Data | Ref) and node.name in model.data and model.is_known(node):
            _add(columns, node.name, own)
    return columns


def rows_wanted(model: Model, roots: Iterable[Expr], rows: Mask | None) -> dict[Expr, Mask | None]:
    """For each node behind `roots`, the rows of it that are needed for their `rows`. None stands for all."""
    roots = list(roots)
    formulas = _formulas_behind(model, roots)
    wanted: dict[Expr, Mask | None] = dict.fromkeys(roots, rows)
    for node in reversed(list(nodes(*formulas.values(), *roots))):
        if node not in wanted:
            continue
        if isinstance(node, Ref) and node.name in formulas:
            _add(wanted, formulas[node.name], wanted[node])
        else:
            for operand, own in _operand_rows(model, node, wanted[node]):
                _add(wanted, operand, own)
    return wanted


def _formulas_behind(model: Model, roots: list[Expr]) -> dict[str, Expr]:
    """The definitions that `roots` read, each after those that it uses."""
    read = model.ancestors(*roots)
    return {definition.name: definition.value for definition in model.definitions if definition.name in read}


def _add[Key](masks: dict[Key, Mask | None], key: Key, rows: Mask | None) -> None:
    earlier = masks.get(key, rows)
    masks[key] = None if earlier is None or rows is None or earlier.shape != rows.shape else earlier | rows


def _operand_rows(model: Model, node: Expr, rows: Mask | None) -> list[tuple[Expr, Mask | None]]:
    match node:
        case Lag(base, (Const(positions),)) if model.clock:
            picked = positions[rows] if rows is not None and rows.shape == positions.shape else positions.ravel()
            earlier = np.zeros(len(model.clock.steps), bool)
            earlier[picked[~np.isnan(picked)].astype(np.intp)] = True
            return [(base, earlier)]
        case Take(base, positions):
            return [(base, None), *((position, rows) for position in positions)]
        case Recursion():
            read = node.rows_reading(node.formulas, lambda test: known_test(model, test))
            return [(node.inputs[leaf.position], own) for leaf, own in read.items() if isinstance(leaf, Input)]
        case Lookup(key=key):
            return [(key, rows)]
        case Apply("is_missing" | "fill"):
            return []
        case Apply("where", (test, chosen, other)) if rows is not None:
            if (holds := known_test(model, test)) is not None and holds.shape == rows.shape:
                return [(test, rows), (chosen, rows & holds), (other, rows & ~holds)]
    carried = along_rows(node) if isinstance(node, Apply | LogDensity) else [False] * len(node.operands)
    if isinstance(node, Apply) and node.operation in ("stack", "column"):
        carried = [True] * len(node.operands)
    return [(operand, rows if along else None) for operand, along in zip(node.operands, carried, strict=True)]


def known_test(model: Model, test: Expr) -> Mask | None:
    """The rows in which a per-row test holds, if the data settle it."""
    if test.rank != 1 or not model.is_known(test):
        return None
    return np.asarray(known_value(model, test) != 0)


def has_lags(model: Model) -> bool:
    """Whether any line reads a per-row value at another time."""
    parts: list[Expr] = [root for variable in model.variables.values() for root in variable.expressions]
    parts += [root for factor in model.factors for root in factor.expressions]
    return model.clock is not None and any(map(reads_past, nodes(*parts)))


def read_at_present(model: Model, *roots: Expr) -> set[str]:
    """The names that `roots` read in their own row, directly or through definitions."""
    if model.clock is None:
        return model.ancestors(*roots)
    found: set[str] = set()
    pending, seen = list(roots), set()
    while pending:
        if (node := pending.pop()) in seen or reads_past(node):
            continue
        seen.add(node)
        pending += node.operands
        if isinstance(node, Data | Ref):
            found.add(node.name)
        if isinstance(node, Ref) and isinstance(owner := model.owners[node.name], Definition):
            pending.append(owner.value)
    return found


def argument_ranks(distribution: Distribution) -> dict[Expr, int]:
    """The rank of one value of each argument of a family, and of a mixture's weights."""
    ranks = {
        part: argument.rank
        for plain in families_of(distribution)
        for part, argument in zip(plain.arguments, plain.record.arguments, strict=True)
    }
    inner = untruncated(distribution)
    return ranks | {inner.weights: 1} if isinstance(inner, Mixture) else ranks


def reads_past(node: Expr) -> bool:
    """Whether it reads its operands in other rows. An outcome there is as observed or imputed."""
    return isinstance(node, Lag | Recursion)
