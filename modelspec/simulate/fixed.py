"""Parameter values that the user gives, checked and put in the form of draws."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from modelspec import distributions, ir
from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array
from modelspec.functions.ranges import CORRELATION, ORDERED, Range
from modelspec.ir import Pooled
from modelspec.ir.facts.fixed_elements import fixed_elements
from modelspec.ir.linked_effects import LinkedEffects
from modelspec.messages import Problem, SpecError, listing, nearest
from modelspec.simulate.forward import stands_for
from modelspec.simulate.parameters import slots_of

SUM_TOLERANCE = 1e-6  # of the largest effect, for values that were rounded


def fixed_values(model: ir.Model, fix: Mapping[str, Any]) -> Pooled:
    """One draw of each parameter in `fix`: a number for all its elements, an array, or a mapping by label.

    Elements can also be named one by one, as in a summary: `{"a[oak]": 1, "a[ash]": 2}`.
    """
    if not hasattr(fix, "items"):
        raise _refusal("`fix` must map parameters to values.", 'Write `fix={"a": 1, "sigma": 0.5}`.')
    given = {name: _as_array(model, name, value) for name, value in _by_parameter(model, fix).items()}
    fixed = {}
    for parameter in model.parameters:
        parts = stands_for(model, parameter) if parameter.hidden else []
        names = [part.name for part in parts] or [parameter.name]
        if any(name in given for name in names):
            value = _through_hidden(model, parameter, parts, given) if parts else given[parameter.name]
            _check_ranges(listing([f"`{name}`" for name in names]), value, _ranges_of(parameter))
            fixed[parameter.name] = value[None]
    return fixed


def users_parameters(model: ir.Model) -> list[str]:
    return [one.name for one in model.users_parameters]


def by_label(model: ir.Model, dims: tuple[str, ...], value: Array) -> Any:
    """One draw as plain Python, in the form that `fixed_values` takes."""
    if not dims or all(model.axes[dim].kind != "labels" for dim in dims):
        return value.tolist()
    labels = model.axes[dims[0]].labels.tolist()
    return {label: by_label(model, dims[1:], part) for label, part in zip(labels, value, strict=True)}


def _refusal(message: str, fix: str) -> SpecError:
    return SpecError(Problem("bad-fix", message, fix=fix))


def _by_parameter(model: ir.Model, fix: Mapping[str, Any]) -> dict[str, Any]:
    known = users_parameters(model)
    grouped: dict[str, Any] = {}
    for key, value in fix.items():
        name, bracket, element = (key, "", "") if key in known else str(key).partition("[")
        if name not in known:
            kind = {ir.Definition: "has a formula", ir.Outcome: "is an outcome"}.get(type(model.owners.get(name)))
            guess = None if kind else nearest(name, known)
            choices = (
                f"Did you mean `{guess}`?" if guess else f"The parameters are {listing([f'`{n}`' for n in known], 12)}."
            )
            raise _refusal(f"`fix` names `{name}`, which {kind or 'is not a parameter of the model'}.", choices)
        if bracket and name in fix:
            raise _refusal(f"`fix` names both `{name}` and `{key}`.", "Give the whole parameter, or each element.")
        if bracket:
            grouped.setdefault(name, {})[element.removesuffix("]")] = value
        else:
            grouped[name] = value
    return grouped


def _as_array(model: ir.Model, name: str, value: Any) -> Array:
    dims = model.dims_of(name)
    shape = model.shape(dims)
    if hasattr(value, "items") and dims:
        return _from_labels(model, name, dict(_flat_items(value))).reshape(shape)
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise _refusal(
            f"The value for `{name}` in `fix` is not a number or an array of numbers.", "Give numbers."
        ) from None
    if array.shape not in ((), shape):
        wanted = " x ".join(map(str, shape)) + " values" if shape else "one value"
        message = f"`{name}` needs {wanted}, but `fix` gives it {' x '.join(map(str, array.shape))}."
        raise _refusal(message, "Give one value for each element, or a single number for all of them.")
    return np.broadcast_to(array, shape)


def _flat_items(mapping: Any) -> list[tuple[str, Any]]:
    """Each number with its element's labels, as text: `oak` or `oak,2`."""
    found = []
    for key, value in mapping.items() if hasattr(mapping, "items") else enumerate(mapping, 1):
        text = _element_text(key if isinstance(key, tuple) else (key,))
        nested = hasattr(value, "items") or np.ndim(value)
        found += [(f"{text},{rest}", one) for rest, one in _flat_items(value)] if nested else [(text, value)]
    return found


def _element_text(labels: tuple) -> str:
    return ",".join(f"{label:.15g}" if isinstance(label, float) else str(label) for label in labels).replace(", ", ",")


def _from_labels(model: ir.Model, name: str, given: dict[str, Any]) -> Array:
    elements = [
        _element_text(one) for one in product(*(model.axes[dim].labels.tolist() for dim in model.dims_of(name)))
    ]
    axes = [model.axes[dim] for dim in model.dims_of(name)]
    numbered = product(*(axis.positions_or_labels.tolist() for axis in axes))
    by_position = dict(zip(map(_element_text, numbered), elements, strict=True))
    given = {key if key in elements else by_position.get(key, key): value for key, value in given.items()}
    if unknown := sorted(given.keys() - set(elements)):
        raise _refusal(f"`fix` names `{name}[{unknown[0]}]`, which doesn't exist.", f"It has {listing(elements, 12)}.")
    if absent := [f"`{name}[{element}]`" for element in elements if element not in given]:
        raise _refusal(f"`fix` has no value for {listing(absent)}.", f"Give all the elements of `{name}`, or none.")
    return _as_array(
        model, name, np.reshape([given[one] for one in elements], model.shape(model.dims_of(name)))
    ).ravel()


def _through_hidden(model: ir.Model, hidden: ir.Parameter, parts: list[ir.Definition], given: Pooled) -> Array:
    if absent := [f"`{part.name}`" for part in parts if part.name not in given]:
        present = next(part.name for part in parts if part.name in given)
        raise _refusal(f"`{present}` is drawn together with {listing(absent)}.", "Fix all of them, or none.")
    if hidden.gives:
        return _weights_of(model, hidden.gives, parts[0].name, given[parts[0].name])
    shape = model.shape(hidden.dims)
    flat = np.empty(math.prod(shape))
    for part in parts:
        slots = slots_of(model, ir.Ref(part.name), hidden)
        if slots is None:
            return _undone(model, hidden, part.name, given[part.name])
        _check_fixed_elements(model, part, given[part.name])
        flat[slots[slots >= 0]] = given[part.name][slots >= 0]
    return flat.reshape(shape)


def _weights_of(model: ir.Model, linked: LinkedEffects, name: str, effects: Array) -> Array:
    _check_ranges(f"`{name}`", effects, [Range("a finite number")])
    weights = linked.weights(effects)
    nearest_allowed = ir.known_value(model, linked.effects(ir.const(weights)))
    if np.abs(nearest_allowed - effects).max() > SUM_TOLERANCE * np.abs(effects).max():
        raise _refusal(f"`{name}` {linked.rule}, but its values in `fix` don't.", "Subtract their mean.")
    return weights


def _check_fixed_elements(model: ir.Model, part: ir.Definition, value: Array) -> None:
    """Where the spec fixes elements, `fix` must agree, unless it gives one number for all that are free."""
    stated = fixed_elements(model, part.name)
    differs = ~np.isnan(stated) & (stated != value)
    if differs.any() and np.ptp(value) > 0:
        found, wanted = value[differs][0], stated[differs][0]
        message = f"The spec fixes an element of `{part.name}` at {wanted:g}, but `fix` gives it {found:g}."
        raise _refusal(message, f"Give it {wanted:g}.")


def _undone(model: ir.Model, hidden: ir.Parameter, name: str, value: Array) -> Array:
    """A correlation matrix is held as its factor, and `log(s) ~ ...` as the log."""
    if isinstance(hidden.prior, ir.Plain) and hidden.prior.record.support.structure == "correlation factor":
        _check_ranges(f"`{name}`", value, [CORRELATION])
        return np.linalg.cholesky(value)
    link = next(LINKS[line.link] for line in model.lines if line.link and line.span == hidden.span)
    _check_ranges(f"`{name}`", value, [link.domain])
    return np.asarray(link.forward(in_numpy, value))


def _ranges_of(parameter: ir.Parameter) -> list[Range]:
    lower, upper = parameter.lower, parameter.upper
    words = f"from {lower:g} to {upper:g}" if math.isfinite(upper) else f"{lower:g} or more"
    families = ir.families_of(parameter.prior)
    return [
        Range("a finite number"),
        *([distributions.FAMILIES[families[0].family].support] if len(families) == 1 else []),
        Range(words, lower, upper),
        *([ORDERED] if parameter.ordered else []),
    ]


def _check_ranges(names: str, value: Array, ranges: list[Range]) -> None:
    for wanted in ranges:
        outside = value[~wanted.holds(value)]
        if outside.size or not _has_structure(value, wanted):
            found = f"{outside[0]:g}" if outside.size else str(value.round(4).tolist())[:80]
            raise _refusal(f"{names} must be {wanted.words}, but `fix` has {found}.", "Give a value in that range.")


def _has_structure(value: Array, wanted: Range) -> bool:
    if wanted.structure == "correlation":
        unit = np.allclose(value, value.mT) and np.allclose(np.linalg.diagonal(value), 1)
        return unit and bool(np.all(np.linalg.eigvalsh(value) > 0))
    if wanted.structure == "correlation factor":
        return np.allclose(value, np.tril(value)) and np.allclose((value**2).sum(axis=-1), 1)
    return bool(wanted.has_structure(value).all())
