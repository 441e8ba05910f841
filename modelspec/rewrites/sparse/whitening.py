"""A block of latent values as its mean given the other parameters, plus its sd given them times a new parameter `z`.

The mean and the sd are those of a Gaussian stand-in for what the model says of the block. The change is exact whatever
the stand-in. Where every line that reads the block is Normal and linear in it, the stand-in is the truth, and `z` is
independent of the rest.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.ir.substitution import substituted
from modelspec.rewrites.algebra import ref
from modelspec.rewrites.editing import as_definition, held_at_zero, log_term, upstream, with_variables
from modelspec.rewrites.sparse.affine import Block
from modelspec.rewrites.sparse.blocks import Structure
from modelspec.rewrites.sparse.conditional import exact_change
from modelspec.rewrites.sparse.expansion import expanded_change
from modelspec.rewrites.sparse.ordering import find_pattern
from modelspec.rewrites.sparse.precision import design_of
from modelspec.rewrites.sparse.stand_ins import Evidence, stand_in
from modelspec.rewrites.sparse.tangents import with_tangents

# Multiply-adds in a factor. The first is enough for a map of 4,000 areas.
WORK_FOR_ANY_BLOCK = 4e6
WORK_FOR_EACH_ELEMENT = 300  # enough for a band as wide as a yearly cycle of months
LEAST_WORK_EXPANDED = 15  # for each element. From here the factor is half of a gradient.
RIDGE = 1e-12  # a share of the diagonal that keeps a rough stand-in positive definite


@dataclass(frozen=True, eq=False)
class Whitened:
    """`model` defines the parameters `names`. Any `independent` one is standard Normal, whatever the others are.

    If it `can_learn`, a stand-in that was measured at some draws would be better.
    """

    model: ir.Model
    names: frozenset[str] = frozenset()
    independent: str | None = None
    can_learn: bool = False

    def integrated_out(self, model: ir.Model) -> ir.Model | None:
        """The others' marginal. With the independent parameter at 0 the block is at its peak, and needs no gradient."""
        if self.independent is None:
            return None

        def held(node: ir.Expr) -> ir.Expr:
            is_last_step = isinstance(node, ir.Apply) and node.operation == "sparse_solve_transposed"
            if is_last_step and self.independent in model.ancestors(node):
                return ir.apply("sparse_solve_held", *node.operands)
            return node

        z = model.variables[self.independent]
        volume = log_term(math.prod(model.shape(z.dims)) * math.log(2 * math.pi) / 2, z.span)
        return with_variables(held_at_zero(substituted(model, held), z.name), factors=[volume])


def whitened(written: ir.Model, evidence: Evidence | None = None, every_effect: bool = False) -> Whitened | None:
    """The model with each block whitened. None if it has no block whose factor is affordable."""
    if not (written.factors or every_effect):
        return None
    result = Whitened(written)
    with np.errstate(all="ignore"):
        structure = Structure(with_tangents(written, evidence.pooled) if evidence else written, every_effect)
        for choices in sorted(structure.blocks(), key=lambda choices: len(structure.unexplained(choices[0]))):
            attempts = (_with_block(result, structure, block, evidence) for block in choices)
            result = next(filter(None, attempts), result)
    return result if result.names else None


def _with_block(earlier: Whitened, structure: Structure, block: Block, evidence: Evidence | None) -> Whitened | None:
    rows = stand_in(structure, block, evidence)
    design = design_of(block, rows)
    most_work = WORK_FOR_ANY_BLOCK + WORK_FOR_EACH_ELEMENT * block.size
    is_circular = not upstream(structure.model, design.values).isdisjoint({*earlier.names, *block.places})
    if is_circular or design.pair_count > most_work + 10 * len(design.row):
        return None
    first, second = design.pairs()
    pattern = find_pattern(block.size, design.column[first], design.column[second], most_work)
    if pattern is None or not len(pattern.rows):
        return None

    lines, model = structure.lines(block), earlier.model
    is_complete = len(rows) == len(lines) and not (structure.unexplained(block) or block.has_neglected)
    is_exact = is_complete and all(line.exact for line in lines) and not len(design.long_rows)
    is_rough = any(not line.plain.record.is_normal for line in lines) or bool(structure.probes(block))
    largest = block.parameters[0]
    axis = ir.Axis(model.fresh_name(f"{largest.name}_place"), "positions", np.arange(1, block.size + 1))
    z = ir.Parameter(model.fresh_name(f"{largest.name}_z"), (axis.name,), ir.FLAT, largest.span, hidden=True)
    design, change = replace(design, ridge=0 if is_exact else RIDGE), None
    is_dear = not is_exact and pattern.work > LEAST_WORK_EXPANDED * block.size
    if is_dear and evidence:
        change = expanded_change(structure.model, design, pattern, ref(z), evidence.pooled)
    values, log_jacobian = change or exact_change(design, pattern, ref(z))
    definitions, factors = [], [log_term(log_jacobian, largest.span)]
    for parameter in block.parameters:
        own = ir.take(values, ir.const(pattern.place[block.places[parameter.name]]))
        definition, prior = as_definition(parameter, own)
        definitions.append(definition)
        factors += [prior] if parameter.expressions else []
    model = with_variables(replace(model, axes={**model.axes, axis.name: axis}), z, *definitions, factors=factors)
    is_set_aside = is_exact and not earlier.names and len(model.parameters) > 1
    return Whitened(
        model,
        earlier.names.union(block.places),
        z.name if is_set_aside else earlier.independent,
        earlier.can_learn or is_rough or is_dear,
    )
