"""Stand-ins for PyMC, PyTensor and the data, which do the real work and note down how it was asked for."""

import ast
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from modelspec.pymc_backend.backend import Backend, Tensor, real
from modelspec.pymc_backend.literals import array_source, literal


class StandIn:
    """`write` builds its syntax from that of its `operands`. One with a `name` is worth a line of its own."""

    __array_ufunc__ = None  # so that an array on the left leaves the arithmetic to the stand-in

    def __init__(self, recorder: "Recorder", value: Any, write: Callable[..., ast.expr], *operands: Any) -> None:
        self.recorder, self.stands_for, self.write = recorder, value, write
        self.operands = [recorder.wrap(operand) for operand in operands]
        self.name: str | None = None
        recorder.history.append(self)

    def __getattr__(self, attribute: str) -> "StandIn":
        value = getattr(self.stands_for, attribute)
        return StandIn(self.recorder, value, lambda base: ast.Attribute(base, attribute), self)

    def __call__(self, *arguments: Any, **keywords: Any) -> "StandIn":
        def write(function: ast.expr, *given: ast.expr) -> ast.expr:
            named = map(ast.keyword, keywords, given[len(arguments) :])
            return ast.Call(function, list(given[: len(arguments)]), list(named))

        value = self.stands_for(*_unwrapped(arguments), **{key: _unwrapped(one) for key, one in keywords.items()})
        return StandIn(self.recorder, value, write, self, *arguments, *keywords.values())

    def __getitem__(self, index: Any) -> "StandIn":
        index = index[0] if isinstance(index, tuple) and len(index) == 1 else index
        at = _unwrapped(index)
        if isinstance(at, np.ndarray) and not isinstance(self.stands_for, np.ndarray):
            at = pt.constant(at)  # as in `Backend.positions`
        return StandIn(self.recorder, self.stands_for[at], ast.Subscript, self, index)

    def __neg__(self) -> "StandIn":
        return StandIn(self.recorder, -self.stands_for, lambda operand: ast.UnaryOp(ast.USub(), operand), self)


def _add_arithmetic(name: str, symbol: ast.operator) -> None:
    def combine(recorder: "Recorder", left: Any, right: Any) -> StandIn:
        with np.errstate(all="ignore"):
            value = getattr(operator, name)(real(left), real(right))
        return StandIn(recorder, value, lambda first, second: _binary(first, symbol, second), left, right)

    setattr(StandIn, f"__{name}__", lambda self, other: combine(self.recorder, self, other))
    setattr(StandIn, f"__r{name}__", lambda self, other: combine(self.recorder, other, self))


def _binary(left: ast.expr, symbol: ast.operator, right: ast.expr) -> ast.expr:
    if isinstance(symbol, ast.Add) and isinstance(right, ast.UnaryOp):
        return ast.BinOp(left, ast.Sub(), right.operand)
    return ast.BinOp(left, symbol, right)


for _name, _symbol in zip(
    ("add", "sub", "mul", "truediv", "pow", "matmul"),
    (ast.Add(), ast.Sub(), ast.Mult(), ast.Div(), ast.Pow(), ast.MatMult()),
    strict=True,
):
    _add_arithmetic(_name, _symbol)


def _unwrapped(value: Any) -> Any:
    return type(value)(map(_unwrapped, value)) if isinstance(value, list | tuple) else real(value)


def _constant(value: Any) -> ast.expr:
    text = literal(value)
    return ast.UnaryOp(ast.USub(), ast.Name(text[1:])) if text.startswith("-") else ast.Name(text)


class Recorder(Backend):
    """`history` holds every stand-in in the order of making, and `kept` those that add to the model."""

    idiomatic = True
    precomputes = False

    def __init__(self) -> None:
        self.history: list[StandIn] = []
        self.kept: list[StandIn] = []
        self.arrays: dict[tuple, StandIn] = {}
        self.helpers: dict[str, Callable] = {}
        self.functions: dict[StandIn, Recorder] = {}  # each with the record of its body, whose result is kept
        self.pm, self.pt = self._global(pm, "pm"), self._global(pt, "pt")

    def _global(self, value: Any, name: str) -> StandIn:
        return StandIn(self, value, lambda: ast.Name(name))

    def wrap(self, value: Any) -> StandIn:
        match value:
            case StandIn():
                return value
            case np.ndarray() if value.ndim:
                return self.array(value, "values")
            case list() | tuple():
                kind = ast.List if isinstance(value, list) else ast.Tuple
                return StandIn(self, value, lambda *items: kind(list(items)), *value)
            case slice():
                ends = (None if end is None else _constant(end) for end in (value.start, value.stop))
                written = ast.Slice(*ends)
                return StandIn(self, value, lambda: written)
        plain = value.item() if isinstance(value, np.ndarray | np.generic) else value
        return StandIn(self, value, lambda: _constant(plain))

    def array(self, values: NDArray, name: str) -> Tensor:
        if name in ("values", "start") and values.size < 1000 and len(source := array_source(values)) < 60:
            return self._global(values, source)  # it has no name worth a line
        key = (name, values.dtype, values.shape, values.tobytes())
        if key not in self.arrays:
            self.arrays[key] = self._global(values, name)
            self.arrays[key].name = name
        return self.arrays[key]

    def positions(self, values: NDArray, name: str) -> Tensor:
        return self.array(values, name)

    def named(self, value: Tensor, name: str) -> Tensor:
        if isinstance(value, StandIn):
            value.name = value.name or name
        return value

    def keep(self, variable: Tensor, name: str | None = None) -> Tensor:
        self.kept.append(variable)
        variable.name = name
        return variable

    def helper(self, function: Callable) -> Any:
        self.helpers[function.__name__] = function
        return self._global(function, function.__name__)

    def function(self, body: Callable[..., list[Tensor]], arguments: Sequence[str], name: str) -> Any:
        inner = Recorder()
        for position, argument in enumerate(arguments):  # like arrays, they have a name and no line of their own
            inner.arrays[position,] = inner.named(inner._global(pt.vector(), argument), argument)
        inner.keep(inner.wrap(body(inner.pt, *inner.arrays.values())))
        function = self.named(self._global(partial(body, pt), name), name)
        self.functions[function] = inner
        return function

    def sampler(self, draw: Callable) -> dict[str, Any]:
        return {}

    def starting(self, transform: Any, start: NDArray) -> dict[str, Any]:
        return super().starting(transform, self.array(start, "start") if start.ndim else start)
