"""Families of one category among K, coded from 0 to K - 1."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from modelspec.distributions import glm
from modelspec.distributions.algebra import SymbolicAlgebra, Term
from modelspec.distributions.families.real import STANDARD_LOGISTIC, STANDARD_NORMAL, logistic_tail, normal_tail
from modelspec.distributions.records import Family, Form, Formulas, InPyMC, Numerics, Spelling, argument
from modelspec.functions.operations import Array
from modelspec.functions.ranges import COUNT, ORDERED, SIMPLEX

PROBABILITIES = argument("p prob probs theta", SIMPLEX, rank=1)
SCORES = argument("logit_p logits", rank=1, link="softmax")
_ORDINAL = (argument("eta phi"), argument("cutpoints c a cuts", ORDERED, rank=1))


def _entry(table: Array, k: Array, before: float, after: float) -> Array:
    """Entry k along the last axis, or `before` or `after` where there is none."""
    padded = np.pad(table, [(0, 0)] * (table.ndim - 1) + [(1, 1)], constant_values=(before, after))
    index = (np.nan_to_num(k).clip(-1, table.shape[-1]).astype(np.intp) + 1)[..., None]
    extra = index.ndim - padded.ndim
    return np.take_along_axis(padded[(None,) * extra], index[(None,) * -extra], axis=-1)[..., 0]


def _passed(values: Array, steps: Array) -> Array:
    """How many of the steps, along their last axis, each value is above."""
    zeros = np.zeros(np.shape(values), np.min_scalar_type(steps.shape[-1]))  # small integers add much faster
    return sum(((values > step) for step in np.moveaxis(steps, -1, 0)), zeros).astype(float)


def _ordinal(noise: Any) -> Numerics:
    """The category is the number of cutpoints below eta + noise."""

    def gap(k: Array, eta: Array, cutpoints: Array) -> Array:
        return _entry(cutpoints, k, -np.inf, np.inf) - eta

    def lpdf(k: Array, eta: Array, cutpoints: Array) -> Array:
        low, high = gap(k - 1, eta, cutpoints), gap(k, eta, cutpoints)
        far, near = noise.lcdf(np.minimum(low, -high)), noise.lcdf(np.minimum(high, -low))  # in the smaller tail
        return np.where(k > cutpoints.shape[-1], -np.inf, near + np.log(-np.expm1(far - near)))

    def chances(eta: Array, cutpoints: Array) -> list[Array]:
        """Each cumulative chance is held as 0 or 1 and its small difference from that, so that no digit is lost."""
        wholes: list[Any] = [np.False_]
        parts: list[Any] = [0.0]
        for cut in np.moveaxis(cutpoints, -1, 0):
            margin = eta - cut
            wholes.append(np.signbit(margin))
            parts.append(np.copysign(noise.cdf(-np.abs(margin)), margin))
        steps = zip(pairwise([*wholes, np.True_]), pairwise([*parts, 0.0]), strict=True)
        return [np.add(high - low, before ^ after) for (before, after), (low, high) in steps]

    return Numerics(
        lpdf,
        lambda rng, shape, eta, cutpoints: _passed(noise.draw(rng, shape) + eta, cutpoints),
        lambda eta, cutpoints: sum(noise.cdf(eta - cut) for cut in np.moveaxis(cutpoints, -1, 0)),
        lambda *operands: noise.cdf(gap(*operands)),
        lambda *operands: noise.sf(gap(*operands)),
        lambda q, eta, cutpoints: _passed(noise.quantile(q) + eta, cutpoints),
        chances=chances,
    )


def _ordinal_formula(f: SymbolicAlgebra, k: Term, eta: Term, cutpoints: Term, logistic: bool) -> Term | None:
    """Reads only the two cutpoints round each row's category."""
    last = f.last_size(cutpoints)
    if (f.value(k) > last).any():
        return None
    low = f.entry(cutpoints, f("maximum", k - 1, 0.0)) - eta
    high = f.entry(cutpoints, f("minimum", k, last - 1)) - eta
    has_low, has_high = f("gt", k, 0.0), f("lt", k, last)
    if logistic:
        density = -(has_low * f("softplus", low) + has_high * f("softplus", -high))
        if last > 1:
            density = density + has_low * has_high * _log_widths(f, cutpoints, k, last)
    else:
        ends = (f("minimum", high, -low), f("minimum", low, -high))
        inner = f.log_difference(*(f("log_normal_cdf", end) for end in ends))
        above_first = f("where", has_high, inner, f("log_normal_cdf", -low))
        density = f("where", has_low, above_first, f("log_normal_cdf", high))
    rising = (f("lt", f.entry(cutpoints, place), f.entry(cutpoints, place + 1)) for place in range(last - 1))
    return f.only_where([] if f.surely_ordered(cutpoints) else list(rising), density)


def _log_widths(f: SymbolicAlgebra, cutpoints: Term, k: Term, last: int) -> Term:
    """log(1 - exp(-the gap between a category's cutpoints)), worked out once for each gap where rows share them."""
    gap = f("minimum", f("maximum", k - 1, 0.0), last - 2)
    at = f.const(np.arange(last - 1)) if cutpoints.rank == 1 else gap
    widths = f.log1m_exp(f.entry(cutpoints, at) - f.entry(cutpoints, at + 1))
    return f.entry(widths, gap) if cutpoints.rank == 1 else widths


def _ordinal_formulas(logistic: bool) -> Formulas:
    noise_tail = logistic_tail if logistic else normal_tail

    def tail(f: SymbolicAlgebra, side: float, k: Term, eta: Term, cutpoints: Term) -> Term:
        place = f("minimum", f("maximum", f("floor", k), 0.0), f.last_size(cutpoints) - 1)
        return noise_tail(f, side, f.entry(cutpoints, place), eta, f.const(1.0))

    return Formulas(partial(_ordinal_formula, logistic=logistic), tail)


ORDERED_LOGISTIC = Family(
    "OrderedLogistic",
    _ORDINAL,
    "Ordered categories: the chance of the k-th or a lower one is inv_logit(cutpoints[k] - eta).",
    _ordinal(STANDARD_LOGISTIC),
    InPyMC("OrderedLogistic", "eta cutpoints", options={"compute_p": False}),
    COUNT,
    categories=-1,
    formulas=_ordinal_formulas(logistic=True),
    link=glm.CumulativeLink(probit=False),
    aliases="OrderedLogit",
    spellings=(Spelling("dordlogit"),),
    chance=lambda f, eta, cutpoints: f("inv_logit", eta - f("mean", cutpoints)),
)

ORDERED_PROBIT = Family(
    "OrderedProbit",
    _ORDINAL,
    "Ordered categories: the chance of the k-th or a lower one is Phi(cutpoints[k] - eta).",
    _ordinal(STANDARD_NORMAL),
    InPyMC("OrderedProbit", "eta cutpoints", options={"compute_p": False}),
    COUNT,
    categories=-1,
    formulas=_ordinal_formulas(logistic=False),
    link=glm.CumulativeLink(probit=True),
    chance=lambda f, eta, cutpoints: f("normal_cdf", eta - f("mean", cutpoints)),
)


def _categorical_formula(f: SymbolicAlgebra, k: Term, p: Term) -> Term | None:
    scores = f.inside(p, "softmax")
    if not scores or (f.value(k) >= f.last_size(scores)).any():
        return None
    shifted = scores - f("column", f("max", scores))
    return f.entry(shifted, k) - f("log", f("sum", f("exp", shifted)))


CATEGORICAL = Family(
    "Categorical",
    (PROBABILITIES,),
    "The k-th category with probability p[k]. `logit_p` are scores, passed through softmax.",
    Numerics(
        lambda k, p: np.log(_entry(p, k, 0, 0)),
        lambda rng, shape, p: _passed(rng.random(shape), np.cumsum(p[..., :-1], axis=-1)),
        lambda p: p @ np.arange(p.shape[-1]),
        lambda k, p: _entry(np.cumsum(p[..., :-1], axis=-1), k, 0, 1),
        lambda k, p: _entry(np.cumsum(p[..., :0:-1], axis=-1)[..., ::-1], k, 1, 0),
        lambda q, p: _passed(q, np.cumsum(p[..., :-1], axis=-1)),
        chances=lambda p: list(np.moveaxis(p, -1, 0)),
    ),
    InPyMC("Categorical", "p", shortcut=("softmax", "logit_p")),
    COUNT,
    categories=0,
    formulas=Formulas(_categorical_formula),
    aliases="Cat",
    spellings=(Spelling("dcategorical"), Spelling("categorical_logit", (Form((SCORES,)),))),
    forms=(Form((SCORES,)),),
    chance=lambda f, p: p,
)
