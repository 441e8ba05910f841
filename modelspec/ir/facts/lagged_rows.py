"""Which rows a per-row expression reads, through its lags."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Apply, Const, Data, Expr, Lag, LogDensity, Lookup, Ref, Take, nodes
from modelspec.ir.model import Model
from modelspec.ir.row_selection import along_rows

type Mask = NDArray[np.bool_]


def undefined_rows(model: Model, roots: Iterable[Expr], size: int, unusable: Mapping[str, Mask]) -> Mask:
    """The rows, of `size`, in which any of `roots` reads a time before the start, or a column's `unusable` row."""
    roots = list(roots)
    read = model.ancestors(*roots)
    formulas = {definition.name: definition.value for definition in model.definitions if definition.name in read}
    nowhere = np.zeros(size, bool)
    found: dict[Expr, Mask] = {}
    for node in nodes(*formulas.values(), *roots):
        match node:
            case Ref(name) if name in formulas:
                found[node] = found.get(formulas[name], nowhere)
            case Ref(name) | Data(name):
                found[node] = unusable.get(name, nowhere)
            case Lag(base, (Const(positions),)):
                found[node] = nowhere | np.isnan(positions) | found[base][np.nan_to_num(positions).astype(np.intp)]
            case Take(_, positions):
                lacking = [np.isnan(at.value) for at in positions if isinstance(at, Const) and at.value.shape == (size,)]
                found[node] = np.any([nowhere, *lacking, *(found[at] for at in positions)], axis=0)
            case Apply("where", (test, chosen, other)) if (holds := _known_test(model, test, size)) is not None:
                found[node] = found[test] | np.where(holds, found[chosen], found[other])
            case Apply("is_missing" | "fill"):
                found[node] = nowhere
            case Apply() | LogDensity() | Lookup():
                found[node] = np.any([found[operand] for operand in node.operands], axis=0)
            case _:
                found[node] = nowhere
    return np.asarray(np.any([nowhere, *(found[root] for root in roots)], axis=0))


def rows_read(model: Model, roots: Iterable[Expr], rows: Mask | None) -> dict[str, Mask | None]:
    """For each column, the rows of it whose values `roots` need in their `rows`. None stands for all.

    The gaps of an imputed column are not needed.
    """
    roots = list(roots)
    read = model.ancestors(*roots)
    formulas = {definition.name: definition.value for definition in model.definitions if definition.name in read}
    wanted: dict[Expr, Mask | None] = dict.fromkeys(roots, rows)
    columns: dict[str, Mask | None] = {}
    for node in reversed(list(nodes(*formulas.values(), *roots))):
        if node not in wanted:
            continue
        if isinstance(node, Ref) and node.name in formulas:
            _add(wanted, formulas[node.name], wanted[node])
        elif isinstance(node, Data) or (isinstance(node, Ref) and model.is_known(node)):
            _add(columns, node.name, wanted[node])
        else:
            for operand, own in _operand_rows(model, node, wanted[node]):
                _add(wanted, operand, own)
    return columns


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
        case Lookup(key=key):
            return [(key, rows)]
        case Apply("is_missing" | "fill"):
            return []
        case Apply("where", (test, chosen, other)) if rows is not None:
            if (holds := _known_test(model, test, len(rows))) is not None:
                return [(test, rows), (chosen, rows & holds), (other, rows & ~holds)]
    carried = along_rows(node) if isinstance(node, Apply | LogDensity) else [False] * len(node.operands)
    if isinstance(node, Apply) and node.operation in ("stack", "column"):
        carried = [True] * len(node.operands)
    return [(operand, rows if along else None) for operand, along in zip(node.operands, carried, strict=True)]


def _known_test(model: Model, test: Expr, size: int) -> Mask | None:
    """The rows in which a per-row test holds, if the data settle it."""
    if not model.is_known(test) or (values := known_value(model, test)).shape != (size,):
        return None
    return np.asarray(values != 0)


def has_lags(model: Model) -> bool:
    """Whether any line reads a per-row value at another time."""
    parts: list[Expr] = [root for variable in model.variables.values() for root in variable.expressions]
    parts += [root for factor in model.factors for root in factor.expressions]
    return model.clock is not None and any(isinstance(node, Lag) for node in nodes(*parts))
