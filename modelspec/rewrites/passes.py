"""The passes, in order, and the forms of a model that they give."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial, reduce

from modelspec import ir
from modelspec.rewrites.editing import pruned
from modelspec.rewrites.intercepts import move_intercepts
from modelspec.rewrites.least_squares import reduce_normal_rows
from modelspec.rewrites.non_centring import centred, non_centre, standard_name
from modelspec.rewrites.repeated_rows import merge_repeated_rows
from modelspec.rewrites.standardising import standardise

type Pass = Callable[[ir.Model], ir.Model]

COMPRESSIONS: tuple[Pass, ...] = (pruned, reduce_normal_rows, merge_repeated_rows)
RICH = 20  # rows for each group, from which an effect that can't be standardised stays centred


@dataclass(frozen=True, eq=False)
class Form:
    """`model` defines each parameter of the written model. The names are of those that are not sampled as written."""

    model: ir.Model
    standardised: frozenset[str] = frozenset()
    non_centred: frozenset[str] = frozenset()


def compress(model: ir.Model) -> ir.Model:
    """The same parameters and density, on fewer rows where that can be."""
    return _run(COMPRESSIONS, model)


def forms(model: ir.Model) -> Iterator[Form]:
    """The different ways to sample `model`, the likeliest to work first. Each is made only when asked for."""
    best = _form(model, adapt=True)
    rich = [one.name for one in centred(model) if one.name in best.non_centred and _is_rich(model, one)]
    yield (best := _form(model, adapt=True, keep=rich) if rich else best)
    seen = {(best.standardised, best.non_centred)}
    for keep in ((), [parameter.name for parameter in centred(model)]):
        other = _form(model, adapt=False, keep=keep)
        if (key := (other.standardised, other.non_centred)) not in seen:
            seen.add(key)
            yield other


def _form(model: ir.Model, adapt: bool, keep: Collection[str] = ()) -> Form:
    plain = _run([partial(non_centre, keep=keep), move_intercepts], model)
    final = standardise(plain) if adapt else plain
    written = {standard_name(model, one): one.name for one in centred(model) if one.name not in keep}
    changed = [one.name for one in plain.parameters if isinstance(final.variables[one.name], ir.Definition)]
    standardised = frozenset(written.get(name, name) for name in changed)
    return Form(final, standardised, frozenset(written.values()) - standardised)


def _run(passes: Collection[Pass], model: ir.Model) -> ir.Model:
    return reduce(lambda current, rewrite: rewrite(current), passes, model)


def _is_rich(model: ir.Model, parameter: ir.Parameter) -> bool:
    informing = [outcome for outcome in model.outcomes if parameter.name in model.ancestors(*outcome.expressions)]
    rows = sum(math.prod(model.shape(outcome.dims)) for outcome in informing)
    return rows >= RICH * math.prod(model.shape(parameter.dims))
