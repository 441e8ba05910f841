"""Ways to build a family's NumPy side from a simpler one."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec.distributions.algebra import ArrayAlgebra
from modelspec.distributions.records import Numerics, StableForm
from modelspec.distributions.stable import LARGE
from modelspec.functions.links import in_numpy
from modelspec.functions.operations import Array

type Shape = tuple[int, ...]

LARGEST_EXACT_COUNT = 1e15  # beyond it a count's noise is below float64's notice, and NumPy's samplers overflow


class _Special:
    """`scipy.special`, imported when first used: errors in a spec shouldn't wait for SciPy."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("scipy.special"), name)


special = _Special()


def undefined(*operands: Any) -> float:
    return math.nan


def stabilised(numerics: Numerics, *forms: StableForm) -> Numerics:
    """`numerics`, with `forms` for its density at huge arguments."""

    def lpdf(*operands: Array) -> Array:
        for form in forms:
            if any(np.any(size > LARGE) for size in form.sizes(in_numpy, *operands)):
                return form.lpdf(in_numpy, *operands)
        return numerics.lpdf(*operands)

    return replace(numerics, lpdf=lpdf, stable=forms)


def symmetric(lpdf: Callable, draw: Callable, cdf: Callable, quantile: Callable, **rest: Callable) -> Numerics:
    """A variable that is symmetric about 0. Its mean is 0 unless given."""
    lcdf = rest.get("lcdf")
    return Numerics(
        lpdf,
        draw,
        rest.get("mean", lambda *shapes: 0.0),
        cdf,
        lambda z, *shapes: cdf(-z, *shapes),
        quantile,
        lcdf,
        lcdf and (lambda z, *shapes: lcdf(-z, *shapes)),
        variance=rest.get("variance"),
    )


def shifted(standard: Numerics, at: int = 0) -> Numerics:
    """`location + scale * z`. Those two are the arguments at position `at`, and the others are `standard`'s."""

    def split(arguments: tuple[Array, ...]) -> tuple[Array, Array, tuple[Array, ...]]:
        return arguments[at], arguments[at + 1], arguments[:at] + arguments[at + 2 :]

    def of_value(function: Callable | None) -> Any:
        def standardised(x: Array, *arguments: Array) -> Array:
            location, scale, shapes = split(arguments)
            return function((x - location) / scale, *shapes)  # type: ignore[misc]

        return function and standardised

    def to_value(function: Callable | None, leading: int) -> Any:
        def moved(*operands: Any) -> Array:
            location, scale, shapes = split(operands[leading:])
            return function(*operands[:leading], *shapes) * scale + location  # type: ignore[misc]

        return function and moved

    def variance(*arguments: Array) -> Array:
        _, scale, shapes = split(arguments)
        return standard.variance(*shapes) * scale**2  # type: ignore[misc]

    return Numerics(
        lambda x, *arguments: of_value(standard.lpdf)(x, *arguments) - np.log(arguments[at + 1]),
        to_value(standard.draw, 2),
        to_value(standard.mean, 0),
        of_value(standard.cdf),
        of_value(standard.sf),
        to_value(standard.quantile, 1),
        of_value(standard.lcdf),
        of_value(standard.lccdf),
        variance=standard.variance and variance,
    )


def halved(standard: Any, mean: Callable) -> Numerics:
    """`scale * |z|` for a symmetric z. The scale is the last argument."""
    return Numerics(
        lambda x, *rest: standard.lpdf(x / rest[-1], *rest[:-1]) + np.log(2 / rest[-1]),
        lambda rng, shape, *rest: np.abs(standard.draw(rng, shape, *rest[:-1])) * rest[-1],
        mean,
        lambda x, *rest: 1 - 2 * standard.sf(x / rest[-1], *rest[:-1]),
        lambda x, *rest: 2 * standard.sf(x / rest[-1], *rest[:-1]),
        lambda q, *rest: np.abs(standard.quantile((1 - q) / 2, *rest[:-1])) * rest[-1],
        lccdf=standard.lccdf and (lambda x, *rest: standard.lccdf(x / rest[-1], *rest[:-1]) + math.log(2)),
        variance=lambda *rest: standard.variance(*rest[:-1]) * rest[-1] ** 2 - mean(*rest) ** 2,
    )


def converted(numerics: Any, convert: Callable[..., tuple]) -> Numerics:
    """`numerics` with other arguments."""

    def adapted(function: Callable | None, leading: int) -> Any:
        return function and (lambda *operands: function(*operands[:leading], *convert(*operands[leading:])))

    of_one = (
        adapted(function, 1)
        for function in (numerics.cdf, numerics.sf, numerics.quantile, numerics.lcdf, numerics.lccdf)
    )
    found = Numerics(adapted(numerics.lpdf, 1), adapted(numerics.draw, 2), adapted(numerics.mean, 0), *of_one)
    return replace(found, variance=adapted(numerics.variance, 0))


def by_survival(
    lpdf: Callable, lccdf: Callable, inverse: Callable, mean: Callable, variance: Callable | None = None
) -> Numerics:
    """A family with a closed form for log(1 - cdf). `inverse` gives the value at which that is minus its argument."""
    return Numerics(
        lpdf,
        lambda rng, shape, *arguments: inverse(rng.standard_exponential(shape), *arguments),
        mean,
        lambda x, *arguments: -np.expm1(lccdf(x, *arguments)),
        lambda x, *arguments: np.exp(lccdf(x, *arguments)),
        lambda q, *arguments: inverse(-np.log1p(-q), *arguments),
        lccdf=lccdf,
        variance=variance,
    )


def by_tails(
    lpdf: Callable,
    draw: Callable,
    mean: Callable,
    tail: Callable,
    quantile: Callable | None = None,
    variance: Callable | None = None,
) -> Numerics:
    """A family whose `tail` is written as in `Formulas`, so that it serves NumPy too."""
    lcdf, lccdf = partial(tail, ArrayAlgebra(), 1.0), partial(tail, ArrayAlgebra(), -1.0)
    return Numerics(
        lpdf,
        draw,
        mean,
        lambda *operands: np.exp(lcdf(*operands)),
        lambda *operands: np.exp(lccdf(*operands)),
        quantile,
        lcdf,
        lccdf,
        variance=variance,
    )


def poisson_counts(rng: Generator, shape: Shape, rate: Array) -> NDArray:
    if (usual := rate < LARGEST_EXACT_COUNT).all():
        return rng.poisson(rate, shape)
    return np.where(usual, rng.poisson(np.where(usual, rate, 0), shape), rate)


def binomial_counts(rng: Generator, shape: Shape, n: Array, p: Array) -> NDArray:
    if (usual := n < LARGEST_EXACT_COUNT).all():
        return rng.binomial(n.astype(np.int64), p, shape)
    return np.where(usual, rng.binomial(np.where(usual, n, 0).astype(np.int64), p, shape), np.round(n * p))


def first_count(reached: Callable[..., Any], *operands: Any) -> Array:
    """For each element, the smallest whole k from 0 at which `reached(k, *operands)`, which must then stay true."""
    arrays = np.broadcast_arrays(*operands)
    flat = [array.ravel() for array in arrays]
    below, above = np.full(flat[0].size, -1.0), np.full(flat[0].size, np.inf)
    open_ = np.arange(below.size)
    while open_.size:
        low, high = below[open_], above[open_]
        trial = np.where(np.isinf(high), np.where(low < 1e6, 2 * low + 2, low * low), np.floor(low / 2 + high / 2))
        between = (low < trial) & (trial < high)
        open_, trial = open_[between], trial[between]
        met = reached(trial, *(array[open_] for array in flat))
        above[open_[met]], below[open_[~met]] = trial[met], trial[~met]
    return above.reshape(arrays[0].shape)
