"""The summary table: ArviZ's columns and figures, unrounded, and closed forms where a fit has them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from modelspec import ir
from modelspec.distributions.circles import Circle
from modelspec.functions.operations import Array
from modelspec.inference.analytic.marginals import Monotone, marginal_of
from modelspec.inference.analytic.reduction import Reduced, Reducer
from modelspec.inference.labelled_draws import by_position, element_names, unwrapped
from modelspec.inference.posterior import Posterior
from modelspec.messages import Problem, SpecError, listing, nearest
from modelspec.process import MOST_THREADS, usable_cores
from modelspec.stats import diagnostics, intervals
from modelspec.syntax import canonical_name

MIXING = ["ess_bulk", "ess_tail", "r_hat"]
MOST_DERIVED = 50  # a definition with more elements is summarised from its draws, which is quicker
MOST_FOR_ARVIZ = 200  # rows. It takes 4 ms for each, so a longer table has the vectorised diagnostics
BLOCK_CELLS = 1_000_000  # draws times elements that a thread works on at once

type Circles = list[Circle | None]  # for each element, the circle that it lies on if it is an angle

_mixing_of: WeakKeyDictionary[Posterior, dict[str, Array]] = WeakKeyDictionary()


def summarise(
    posterior: Posterior,
    var_names: str | Iterable[str] | None = None,
    ci_prob: float = 0.89,
    ci_kind: str = "eti",
    *,
    for_display: bool = False,
) -> pd.DataFrame:
    """A row for each element. Analytic figures have a Monte Carlo error of 0.

    `var_names` holds names of variables or of single rows; one that starts with `~` is left out. A table `for_display`
    has no Monte Carlo errors, and reuses the fit's own diagnostics, so that printing doesn't wait to import ArviZ.
    """
    intervals.require_probability(ci_prob, "ci_prob")
    kind = intervals.interval_kind(ci_kind)
    chosen = choose_rows(posterior.model, var_names)
    names = list(chosen)
    if posterior.method.has_chains and not for_display and sum(_sizes(posterior.model, names)) <= MOST_FOR_ARVIZ:
        table = _by_blocks(posterior, names, partial(_with_arviz, ci_prob, kind))
    else:
        figures = _estimates(posterior, names, ci_prob, kind, with_errors=not for_display)
        table = np.hstack([figures[:, :4], _mixing(posterior, names), figures[:, 4:]])
    interval = f"{kind}{100 * ci_prob:.10g}"
    columns = ["mean", "sd", f"{interval}_lb", f"{interval}_ub", *MIXING, "mcse_mean", "mcse_sd"]
    rows = [(row, only is None or row in only) for name, only in chosen.items() for row in _rows(posterior, [name])]
    return pd.DataFrame(table[[kept for _, kept in rows]], [row for row, kept in rows if kept], columns)


def convergence(posterior: Posterior) -> pd.DataFrame:
    """Bulk ESS, tail ESS and R-hat of each element that is shown. A constant has no R-hat."""
    names = [variable.name for variable in posterior.model.shown]
    return pd.DataFrame(_mixing(posterior, names), _rows(posterior, names), MIXING)


def _rows(posterior: Posterior, names: list[str]) -> list[str]:
    return [row for name in names for row in element_names(posterior.model, name)]


def _sizes(model: ir.Model, names: list[str]) -> list[int]:
    return [int(np.prod(model.shape(model.dims_of(name)))) for name in names]


def _by_blocks(posterior: Posterior, names: list[str], figures: Callable[[Array, Circles], Array]) -> Array:
    """A row of `figures` for each element of the variables. Only a few blocks of draws are copied at any time."""
    chains, length = posterior.chains_and_draws
    model, step = posterior.model, max(1, BLOCK_CELLS // (chains * length))
    evaluator, circles = ir.Evaluator(model, posterior.pooled), ir.circles_of(model)
    blocks: list[list[tuple[Array, Circle | None]]] = [[]]
    for name in names:
        value = unwrapped(model, name, evaluator.variable(name))
        by_element = np.broadcast_to(value, (chains * length, *value.shape[1:])).reshape(chains * length, -1).T
        for start in range(0, len(by_element), step):
            if sum(len(draws) for draws, _ in blocks[-1]) >= step:
                blocks.append([])
            blocks[-1].append((by_element[start : start + step], circles.get(name)))

    def of_block(pieces: list[tuple[Array, Circle | None]]) -> Array:
        stacked = np.concatenate([np.empty((0, chains * length)), *(draws for draws, _ in pieces)])
        of_rows = [circle for draws, circle in pieces for _ in draws]
        return figures(np.ascontiguousarray(stacked).reshape(-1, chains, length), of_rows)

    if len(blocks) == 1:
        return of_block(blocks[0])
    with ThreadPoolExecutor(min(MOST_THREADS, usable_cores())) as pool:
        return np.concatenate(list(pool.map(of_block, blocks)))


def _with_arviz(prob: float, kind: str, draws: Array, circles: Circles) -> Array:
    return np.hstack([_of_draws(draws, circles, prob, kind), diagnostics.by_arviz(draws)])


def _mixing(posterior: Posterior, names: list[str]) -> Array:
    if not posterior.method.has_chains:  # the draws are independent
        count = np.prod(posterior.chains_and_draws)
        return np.tile([count, count, 1.0], (sum(_sizes(posterior.model, names)), 1))
    known = _mixing_of.setdefault(posterior, {})
    if new := [name for name in names if name not in known]:
        figures = _by_blocks(posterior, new, lambda draws, _: diagnostics.mixing(draws))
        known.update(_by_name(posterior.model, new, figures))
    return np.concatenate([known[name] for name in names])


def _by_name(model: ir.Model, names: list[str], figures: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(names, np.split(figures, np.cumsum(_sizes(model, names))[:-1]), strict=True))


def _estimates(posterior: Posterior, names: list[str], prob: float, kind: str, with_errors: bool) -> Array:
    """Mean, sd, the interval's ends, and the Monte Carlo errors of the first two."""
    found, circles = {}, ir.circles_of(posterior.model)
    for name in names:
        if circles.keys() & posterior.model.ancestors(ir.Ref(name)):
            continue  # a closed form would not wrap round
        if posterior.analytic and (distribution := posterior.analytic.marginals.get(name)):
            ends = (
                intervals.equal_tailed(distribution, prob) if kind == "eti" else intervals.shortest(distribution, prob)
            )
            found[name] = np.stack(
                np.broadcast_arrays(distribution.mean, distribution.sd, *ends, 0, 0), axis=-1
            ).reshape(-1, 6)
        elif posterior.analytic and (figures := _of_definition(posterior, name, prob, kind)):
            found[name] = np.array(figures)

    @np.errstate(all="ignore")
    def of_block(draws: Array, circles: Circles) -> Array:
        errors = np.full((len(draws), 2), np.nan)
        if with_errors:
            errors = diagnostics.monte_carlo_errors(draws, independent=not posterior.method.has_chains)
        return np.hstack([_of_draws(draws, circles, prob, kind), errors])

    if sampled := [name for name in names if name not in found]:
        found |= _by_name(posterior.model, sampled, _by_blocks(posterior, sampled, of_block))
    return np.concatenate([found[name] for name in names])


@np.errstate(all="ignore")
def _of_draws(draws: Array, circles: Circles, prob: float, kind: str) -> Array:
    """Mean, sd and the interval's ends. An angle's mean and sd are those on its circle."""
    flat = draws.reshape(len(draws), -1)
    sd = np.sqrt(flat.var(axis=1) * np.divide(flat.shape[1], flat.shape[1] - 1))
    figures = np.column_stack([flat.mean(axis=1), sd, *intervals.of_draws(flat, prob, kind)])
    for row, circle in enumerate(circles):
        if circle:
            figures[row, :2] = circle.mean(flat[row]), circle.sd(flat[row])
    return figures


def _of_definition(posterior: Posterior, name: str, prob: float, kind: str) -> list[list[float]] | None:
    def solve(reduced: Reduced) -> list[float] | None:
        marginal = marginal_of(reduced)
        if not isinstance(marginal, Monotone):
            return None
        return [marginal.mean, marginal.sd, *(marginal.eti(prob) if kind == "eti" else marginal.shortest(prob)), 0, 0]

    return Reducer(posterior.model, posterior.analytic).solve_each(name, solve, MOST_DERIVED)


def choose_rows(model: ir.Model, var_names: str | Iterable[str] | None) -> dict[str, set[str] | None]:
    """The variables asked for, each with the rows wanted of it, or None for all."""
    shown = [variable.name for variable in model.shown]
    if not isinstance(var_names, Iterable | None):
        fix = f"For the interval's probability, write `ci_prob={var_names}`." if isinstance(var_names, float) else ""
        raise SpecError(Problem("var-names", f"`var_names` is {var_names!r}, not a name or a list of names.", fix=fix))
    asked = [var_names] if isinstance(var_names, str) else [] if var_names is None else list(map(str, var_names))
    left_out = {name: _find(model, name[1:]) for name in asked if name.startswith("~") and name not in shown}
    wanted = [_find(model, name) for name in asked if name not in left_out] or [(name, None) for name in shown]
    chosen: dict[str, set[str] | None] = {}
    for name, row in wanted:
        rows = chosen.get(name, set())
        chosen[name] = None if row is None or rows is None else rows | {row}
    for name, row in left_out.values():
        if row is None:
            chosen.pop(name, None)
        elif name in chosen:
            chosen[name] = (chosen[name] or set(element_names(model, name))) - {row}
    if not chosen:
        raise SpecError(Problem("var-names", "`var_names` leaves out every variable.", fix="Keep at least one."))
    return chosen


def _find(model: ir.Model, text: str) -> tuple[str, str | None]:
    """The variable that `text` names, and the row if it names just one."""
    shown = [variable.name for variable in model.shown]
    for name in (text, canonical_name(text)):
        if name in shown:
            return name, None
    rows = {row: name for name in shown if text.startswith(f"{name}[") for row in element_names(model, name)}
    spellings = {spelt: row for name in set(rows.values()) for spelt, row in by_position(model, name).items()}
    for spelt, row in (spellings | {row: row for row in rows}).items():
        if spelt.replace(", ", ",") == text.replace(", ", ","):
            return rows[row], row
    if text in model.owners:
        message = f"`{text}` is not stored with the draws, so the summary has no row for it."
        raise SpecError(Problem("var-names", message, fix=f'Use `predict()`, or `estimate("{text}")`.'))
    guess = nearest(text, [*shown, *rows])
    message = f"There is no `{text}` to summarise. The fit has {listing([f'`{name}`' for name in shown], 12)}."
    raise SpecError(Problem("var-names", message, fix=f"Did you mean `{guess}`?" if guess else "Name one of those."))
