"""Whether a density's arguments can get so large that it needs its stable form, judged from the priors.

The stable forms take more work, and in a PyMC model they take the place of a class that its readers know. So they
are used only where they can matter.
"""

import numpy as np

from modelspec import distributions, ir
from modelspec.distributions import FAMILIES
from modelspec.distributions.records import StableForm
from modelspec.distributions.stable import LARGE
from modelspec.functions.operations import Array
from modelspec.ir import Expr
from modelspec.ir.facts.pinned_values import pinned_values
from modelspec.pymc_backend.algebra import IrAlgebra
from modelspec.pymc_backend.facts import Facts

CORNERS = 16  # enough for every mix of high and low among three parameters, and for each pair among seven
WIDE_SPREAD = 0.01  # as a share of the values' size; it goes with a shape of 1e4, far below `LARGE`

# The share of a prior beyond each end of a parameter's range, and how many times as far out the end is then moved.
# The sampler allows for data that overrule a prior: 40 sds of a Normal. A model for reading allows for 4.75 sds.
_FOR_SAMPLING, _FOR_READING = (1e-15, 5.0), (1e-6, 1.0)


def stable_form(facts: Facts, plain: ir.Plain, value: Expr, lean: bool) -> StableForm | None:
    """The form that the density needs, or None if the textbook formula will do."""
    for form in FAMILIES[plain.family].numerics.stable:
        if form.narrows and _fits_spread_values(facts, plain, value):
            continue
        sizes = form.sizes(IrAlgebra(facts), value, *plain.arguments)
        if any(_can_be_large(facts, size, lean) for size in sizes):
            return form
    return None


def is_beyond_pymc(facts: Facts, distribution: ir.Distribution, value: Expr, lean: bool) -> bool:
    """Whether PyMC's density of any family in `distribution` can go wrong."""
    for plain in ir.families_of(distribution):
        family = FAMILIES[plain.family]
        base = ir.Plain(family.zeros_of, plain.arguments[1:]) if family.zeros_of else plain
        if stable_form(facts, base, value, lean):
            return True
        # PyMC divides by 1 less the chance of a 0, and that chance is all but 1 where an argument is tiny.
        if family.drops_zeros and any(_can_be_large(facts, 1 / argument, lean) for argument in base.arguments):
            return True
        # It also works out the other part in the rows of zeros, where an infinite argument spoils the gradient.
        if (
            family.zeros_of
            and not lean
            and any(np.isinf(pinned_values(facts.model, one)).any() for one in base.arguments)
        ):
            return True
    return False


def _fits_spread_values(facts: Facts, plain: ir.Plain, value: Expr) -> bool:
    """Whether `plain` is one distribution, to be learnt from all the values of an outcome, and those differ widely.

    The data then rule out a narrow peak, whatever the prior. The textbook formula needs only their sums.
    """
    if any(argument.rank or facts.known(argument) for argument in plain.arguments) or not facts.known(value):
        return False
    if not any(case.distribution == plain and not case.where for one in facts.model.outcomes for case in one.cases):
        return False
    values, upper = facts.value(value), FAMILIES[plain.family].support.upper
    return bool(values.std() > WIDE_SPREAD * (upper if np.isfinite(upper) else values.mean()))


def _can_be_large(facts: Facts, size: Expr, lean: bool) -> bool:
    if facts.known(size):
        return bool((facts.value(size) > LARGE).any())
    corners = _corners(facts.model, size, *(_FOR_SAMPLING if lean else _FOR_READING))
    if corners is None:
        return True
    for corner in range(CORNERS):  # one at a time, since there may be many rows
        found = ir.Evaluator(facts.model, {name: ends[[corner]] for name, ends in corners.items()})(size)
        if not (found <= LARGE).all():
            return True
    return False


def _corners(model: ir.Model, expression: Expr, share: float, stretch: float) -> dict[str, Array] | None:
    """Each parameter behind `expression`, at one end of its range or the other. None if an unknown has no ends."""
    names = model.ancestors(expression, through=(ir.Definition, ir.Parameter))
    if any(not model.is_known(ir.Ref(column)) for one in model.outcomes for column in one.columns if column in names):
        return None
    evaluator, corners = ir.Evaluator(model), dict[str, Array]()
    for place, parameter in enumerate(one for one in model.parameters if one.name in names):
        rank = len(parameter.dims)
        pattern = np.arange(CORNERS) & (2 * place + 1)  # the columns of a Hadamard matrix
        is_high = ir.raise_rank(np.bitwise_count(pattern) % 2 == 1, rank)
        ends = np.where(is_high, np.inf, -np.inf)
        prior = ir.untruncated(parameter.prior)
        if isinstance(prior, ir.Plain) and _has_quantiles(model, prior, parameter):
            family = FAMILIES[prior.family]
            arguments = [ir.raise_rank(evaluator(argument), rank) for argument in prior.arguments]
            median = distributions.quantile(family, 0.5, *arguments)
            with np.errstate(all="ignore"):
                reach = distributions.quantile(family, np.where(is_high, 1 - share, share), *arguments) - median
                stretched = median + stretch * reach
                if family.is_normal_on == "log":  # its sds are steps in the log, and its tail holds nothing back
                    stretched = median * (1 + reach / median) ** stretch
                ends = np.where(np.isfinite(reach), stretched, ends)
        ends = np.broadcast_to(ends.clip(*ir.bounds_of(parameter)), (CORNERS, *model.shape(parameter.dims)))
        if np.isinf(ends).any():
            return None
        evaluator.values[parameter.name] = corners[parameter.name] = ends
    return corners


def _has_quantiles(model: ir.Model, prior: ir.Plain, parameter: ir.Parameter) -> bool:
    """Not so for a prior that reads the parameter's own elements, as a random walk's does."""
    return FAMILIES[prior.family].numerics.quantile is not None and parameter.name not in model.ancestors(
        *prior.arguments
    )
