"""Every rewrite, in order, and the forms of a model that they give.

| stage      | rewrite               | what it does                                                     |
|------------|-----------------------|------------------------------------------------------------------|
| `prepared` | `at_fitted_points`    | drops what only a new point of a Gaussian process needs          |
|            | `on_log_scale`        | writes a LogNormal series as a Normal one of its logarithms      |
|            | `with_linked_effects` | gives zero-sum effects and maps the form that suits their size   |
|            | `within_data`         | bounds a parameter that is an end of the outcome's support       |
|            | `on_rings`            | takes away the place where an angle wraps round                  |
| `forms`    | `whitened`            | scales series and maps by a sparse factor of their precision     |
|            | `with_centred_design` | takes a horseshoe regression's intercept to its predictors' means |
|            | `non_centre`          | writes effects as a scale times standard values                  |
|            | `move_intercepts`     | takes intercepts to where the data are                           |
|            | `standardise`         | scales each effect by what the data say of it                    |
| `compress` | `pruned`              | drops what the density doesn't read                              |
|            | `reduce_normal_rows`  | replaces the rows of a Normal regression by their least squares  |
|            | `merge_repeated_rows` | counts equal rows once, with a weight                            |
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelspec import ir
from modelspec.ir import Pooled
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.new_points import is_at_new_points, is_extension
from modelspec.ir.substitution import substituted
from modelspec.rewrites.compress.least_squares import reduce_normal_rows
from modelspec.rewrites.compress.repeated_rows import merge_repeated_rows
from modelspec.rewrites.editing import held_at_zero, pruned
from modelspec.rewrites.reparameterise.effects import find_effects
from modelspec.rewrites.reparameterise.intercepts import move_intercepts
from modelspec.rewrites.reparameterise.linked_effects import with_linked_effects
from modelspec.rewrites.reparameterise.non_centring import (
    centred,
    has_standard_prior,
    has_unknown_scale,
    non_centre,
    standard_name,
)
from modelspec.rewrites.reparameterise.predictors import LinearPredictor, find_predictors
from modelspec.rewrites.reparameterise.probing import RowScorer, measure, probes_of_effects
from modelspec.rewrites.reparameterise.rings import Rings, on_rings
from modelspec.rewrites.reparameterise.standardising import standardise
from modelspec.rewrites.reparameterise.wide_regressions import (
    find_wide_regression,
    has_binary_outcomes,
    with_centred_design,
)
from modelspec.rewrites.sparse.log_scale import on_log_scale
from modelspec.rewrites.sparse.stand_ins import Evidence
from modelspec.rewrites.sparse.tangents import free_series
from modelspec.rewrites.sparse.whitening import Whitened, whitened
from modelspec.rewrites.support_bounds_from_data import within_data

RICH = 20  # rows for each group, from which an effect that isn't standardised stays centred


@dataclass(frozen=True, eq=False)
class Form:
    """`model` defines each parameter of the written model. The names are of those that are not sampled as written.

    The parameter `independent` is standard Normal in the posterior, whatever the others are.
    `marginal` is the model with it integrated out, where that has a cheaper formula.
    `sparse` says what a sparse factor was used for.
    """

    model: ir.Model
    standardised: frozenset[str] = frozenset()
    non_centred: frozenset[str] = frozenset()
    independent: str | None = None
    compressed: bool = True
    marginal: ir.Model | None = None
    sparse: Whitened | None = None

    @cached_property
    def sampled(self) -> ir.Model:
        """What is left for a sampler: with `independent` held at 0, the density is the others' marginal."""
        if self.marginal is not None:
            return compress(self.marginal)
        if self.independent is None:
            return compress(self.model) if self.compressed else self.model
        return compress(held_at_zero(self.model, self.independent))

    def completed(self, pooled: Pooled, rng: np.random.Generator) -> Pooled:
        """Draws of `model`'s parameters, from those of `sampled`'s."""
        if self.independent is None:
            return pooled
        shape = len(next(iter(pooled.values()))), *self.model.shape(self.model.dims_of(self.independent))
        return {**pooled, self.independent: rng.standard_normal(shape)}


def prepared(model: ir.Model) -> Rings:
    """The same posterior, with no edge for a sampler to fall off or stop at."""
    return on_rings(within_data(with_linked_effects(on_log_scale(at_fitted_points(model)))))


def at_fitted_points(model: ir.Model) -> ir.Model:
    """The same density, in which each Gaussian process is plainly linear. Other definitions keep their new points."""
    if not model.functions:
        return model

    def fitted(node: ir.Expr) -> ir.Expr:
        return node.operands[0] if is_extension(node) and not is_at_new_points(model, node) else node

    return substituted(model, fitted)


def compress(model: ir.Model) -> ir.Model:
    """The same parameters and density, on fewer rows where that can be."""
    for rewrite in (pruned, reduce_normal_rows, merge_repeated_rows):
        model = rewrite(model)
    return model


def forms(model: ir.Model) -> Iterator[Form]:
    """The different ways to sample `model`, the likeliest to work first. Each is made only when asked for."""
    if sparse := whitened(model):
        yield _sparse_form(sparse)
    if wide := find_wide_regression(model):
        model = with_centred_design(model, wide)
        if has_binary_outcomes(model):
            poor = _poorly_informed(model)
            yield Form(non_centre(model, keep=model.variables.keys() - poor), non_centred=poor)
    best = _guessed_form(model, keep=())
    fixed = {one.name for one in centred(model) if not has_unknown_scale(model, one)}
    better_left = best.non_centred & (fixed | {one.name for one in centred(model) if _is_rich(model, one)})
    yield (best := _guessed_form(model, keep=better_left) if better_left else best)
    seen = {(best.standardised, best.non_centred)}
    for keep in (fixed, {parameter.name for parameter in centred(model)}):
        other = _form(model, keep, _reader(model, keep), predictors=[])
        if (key := (other.standardised, other.non_centred)) not in seen:
            seen.add(key)
            yield other


def can_learn(model: ir.Model, form: Form) -> bool:
    """Whether `learnt_form` would standardise an effect that `form` doesn't, or standardise it better."""
    if not form.standardised >= free_series(model):
        return True
    if form.sparse:
        return form.sparse.can_learn
    if find_wide_regression(model) and has_binary_outcomes(model):
        return False
    candidates = [*centred(model), *filter(has_standard_prior, model.parameters)]
    if form.standardised.issuperset(parameter.name for parameter in candidates):
        return False
    read = _reader(model, keep=())
    effects = find_effects(read, (probe.linear for probe in probes_of_effects(model, read)))
    return not form.standardised >= _as_written(model, [effect.parameter.name for effect in effects])


def learnt_form(model: ir.Model, pooled: Pooled, scorer: RowScorer) -> Form:
    """With the effects standardised by the likelihood's curvature at some draws of `model`'s parameters."""
    if sparse := whitened(model, Evidence(pooled, scorer)):
        return _sparse_form(sparse)
    read = _reader(model, keep=())
    return _form(model, (), read, measure(model, probes_of_effects(model, read), pooled, scorer))


def joint_form(model: ir.Model, pooled: Pooled, scorer: RowScorer) -> Form | None:
    """With the Normal effects in blocks, whose factors follow every other parameter. Its steps cost several times more.

    So a mean's effects can follow a noise that varies along the rows, which `standardise` takes as fixed.
    """
    sparse = whitened(model, Evidence(pooled, scorer), every_effect=True)
    return _sparse_form(sparse) if sparse else None


def _sparse_form(sparse: Whitened) -> Form:
    """Effects that are in no block are non-centred, unless they have much data."""
    model = sparse.model
    poor = _poorly_informed(model)
    final = non_centre(model, keep=model.variables.keys() - poor)
    return Form(final, sparse.names, poor, sparse.independent, marginal=sparse.integrated_out(final), sparse=sparse)


def _poorly_informed(model: ir.Model) -> frozenset[str]:
    """The effects with an unknown scale and few rows for each."""
    scaled = [effect for effect in centred(model) if has_unknown_scale(model, effect)]
    return frozenset(effect.name for effect in scaled if not _is_rich(model, effect))


def _reader(model: ir.Model, keep: Collection[str]) -> LinearReader:
    return LinearReader(move_intercepts(non_centre(model, keep)))


def _guessed_form(model: ir.Model, keep: Collection[str]) -> Form:
    read = _reader(model, keep)
    return _form(
        model, keep, read, find_predictors(read) if any(map(has_standard_prior, read.model.parameters)) else []
    )


def _form(model: ir.Model, keep: Collection[str], read: LinearReader, predictors: list[LinearPredictor]) -> Form:
    final, independent, marginal = standardise(read, predictors)
    changed = [one.name for one in read.model.parameters if isinstance(final.variables[one.name], ir.Definition)]
    standardised = _as_written(model, changed)
    non_centred = frozenset(one.name for one in centred(model)) - standardised - {*keep}
    return Form(final, standardised, non_centred, independent, marginal=marginal)


def _as_written(model: ir.Model, names: list[str]) -> frozenset[str]:
    written = {standard_name(model, parameter): parameter.name for parameter in centred(model)}
    return frozenset(written.get(name, name) for name in names)


def _is_rich(model: ir.Model, parameter: ir.Parameter) -> bool:
    informing = [outcome for outcome in model.outcomes if parameter.name in model.ancestors(*outcome.expressions)]
    rows = sum(math.prod(model.shape(outcome.dims)) for outcome in informing)
    return rows >= RICH * math.prod(model.shape(parameter.dims))
