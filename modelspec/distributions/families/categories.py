"""Families of one category among K, coded from 0 to K - 1."""

from typing import Any

import numpy as np

from modelspec.distributions.families.real import STANDARD_LOGISTIC, STANDARD_NORMAL
from modelspec.distributions.records import Family, Form, InPyMC, Numerics, Spelling, argument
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
    return sum(((values > step) for step in np.moveaxis(steps, -1, 0)), np.zeros(np.shape(values)))


def _ordinal(noise: Any) -> Numerics:
    """The category is the number of cutpoints below eta + noise."""

    def gap(k: Array, eta: Array, cutpoints: Array) -> Array:
        return _entry(cutpoints, k, -np.inf, np.inf) - eta

    def lpdf(k: Array, eta: Array, cutpoints: Array) -> Array:
        low, high = gap(k - 1, eta, cutpoints), gap(k, eta, cutpoints)
        far, near = noise.lcdf(np.minimum(low, -high)), noise.lcdf(np.minimum(high, -low))  # in the smaller tail
        return np.where(k > cutpoints.shape[-1], -np.inf, near + np.log(-np.expm1(far - near)))

    return Numerics(
        lpdf,
        lambda rng, shape, eta, cutpoints: _passed(noise.draw(rng, shape) + eta, cutpoints),
        lambda eta, cutpoints: sum(noise.cdf(eta - cut) for cut in np.moveaxis(cutpoints, -1, 0)),
        lambda *operands: noise.cdf(gap(*operands)),
        lambda *operands: noise.sf(gap(*operands)),
        lambda q, eta, cutpoints: _passed(noise.quantile(q) + eta, cutpoints),
    )


ORDERED_LOGISTIC = Family(
    "OrderedLogistic",
    _ORDINAL,
    "Ordered categories: the chance of the k-th or a lower one is inv_logit(cutpoints[k] - eta).",
    _ordinal(STANDARD_LOGISTIC),
    InPyMC("OrderedLogistic", "eta cutpoints"),
    COUNT,
    categories=-1,
    aliases="OrderedLogit",
    spellings=(Spelling("dordlogit"),),
)

ORDERED_PROBIT = Family(
    "OrderedProbit",
    _ORDINAL,
    "Ordered categories: the chance of the k-th or a lower one is Phi(cutpoints[k] - eta).",
    _ordinal(STANDARD_NORMAL),
    InPyMC("OrderedProbit", "eta cutpoints"),
    COUNT,
    categories=-1,
)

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
    ),
    InPyMC("Categorical", "p"),
    COUNT,
    categories=0,
    aliases="Cat",
    spellings=(Spelling("dcategorical"), Spelling("categorical_logit", (Form((SCORES,)),))),
    forms=(Form((SCORES,)),),
)
