"""Whether the draws can be trusted: R-hat, effective sample size, divergences, tree depth and E-BFMI."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from modelspec import ir
from modelspec.checks.missed_mass import check_missed_mass
from modelspec.inference.posterior import Posterior
from modelspec.inference.run_record import NEGLIGIBLE_DIVERGENCES
from modelspec.ir.facts.recursions import noise_in_recursions
from modelspec.messages import Finding, counted, names, none_fails
from modelspec.messages.numbers import percent
from modelspec.results.summary import convergence

if TYPE_CHECKING:
    from pandas import DataFrame

R_HAT_WARNS, R_HAT_FAILS = 1.01, 1.05
ESS_WARNS, ESS_FAILS = 400, 100
DIVERGENT_FAILS = 0.01  # a share of the draws
DEEPEST_WARNS = 0.05
BFMI_WARNS = 0.3
BY_CHANCE = 0.002  # how often chains that agree may get a warning on R-hat


def check_sampler(posterior: Posterior) -> tuple[Finding, ...]:
    """A failure means that the draws can't be trusted."""
    missed = tuple(check_missed_mass(posterior.missed))
    if not posterior.method.has_chains:
        source = posterior.method.source
        message = f"The draws are independent, straight from the {source}, so there are no chains to diagnose."
        return (*missed, Finding("sampler-independent", "pass", message))
    table = convergence(posterior)
    mixing = [*_stuck(posterior)] or [*_agreement(posterior, table)] or [*_effective_draws(posterior, table)]
    found = [*mixing, *_divergences(posterior), *_tree_depth(posterior), *_energy(posterior)]
    if any(finding.severity != "note" for finding in found):
        return (*missed, *found, *_jumps(posterior.model))
    if none_fails([*posterior.notes, *missed]):
        return (_all_clear(posterior, table), *found)
    return (*missed, *found)


def can_be_trusted(posterior: Posterior) -> bool:
    return none_fails([*posterior.notes, *check_sampler(posterior)])


def _all_clear(posterior: Posterior, table: "DataFrame") -> Finding:
    facts = [f"at least {np.nanmin(table[['ess_bulk', 'ess_tail']].to_numpy(), initial=1e9):,.0f} effective draws"]
    if table["r_hat"].notna().any():
        facts.insert(0, f"R-hat at most {table['r_hat'].max():.3f}")
    if not np.any(posterior.stats.get("diverging", False)):
        facts.append("no divergences")
    return Finding("sampler-converged", "pass", f"The sampler converged: {', '.join(facts)}.")


def _stuck(posterior: Posterior) -> Iterator[Finding]:
    chains, draws = posterior.chains_and_draws
    moved = np.zeros(chains, bool)
    for values in posterior.values.values():
        moved |= (values[:, draws // 2] != values[:, -1]).reshape(chains, -1).any(axis=1)
    if draws >= 20 and not moved.all():
        message = (
            f"{(~moved).sum()} of {counted(chains, 'chain')} stopped moving, so the draws can't be trusted. Look for "
            "a jump in the density (`ifelse`, `floor` or a bound that depends on a parameter) or a very wide prior."
        )
        yield Finding("sampler-stuck", "fail", message)


def _jumps(model: ir.Model) -> Iterator[Finding]:
    """A likely cause of trouble."""
    if jump := ir.first_jump(model):
        line, stepped = jump
        message = (
            f"This line can jump as {names(stepped, 3)} changes, and NUTS does best on a smooth density. For a step at "
            "`c`, write `inv_logit((x - c) / width)` in place of `x > c`, with a small `width`."
        )
        yield Finding("sampler-jump", "note", message, line.span.line)


def _agreement(posterior: Posterior, table: "DataFrame") -> Iterator[Finding]:
    """Among many elements, some pass 1.01 by chance: R-hat² - 1 is about chi-squared over the effective draws."""
    r_hat, halves = table["r_hat"], 2 * posterior.chains_and_draws[0]
    effective = table[["ess_bulk", "ess_tail"]].min(axis=1).clip(lower=ESS_WARNS)
    by_chance = np.sqrt(1 + (chdtri(halves - 1, BY_CHANCE / max(len(table), 1)) - (halves - 1)) / effective)
    high = r_hat[r_hat > np.clip(by_chance, R_HAT_WARNS, R_HAT_FAILS)].sort_values(ascending=False)
    if high.empty:
        return
    worst, line = high.iloc[0], _line(posterior.model, high.index[0])
    figure = f"R-hat {'up to ' if len(high) > 1 else ''}{worst:.{2 if worst > 1.1 else 3}f}, where 1.01 is the aim"
    if worst > R_HAT_FAILS:
        advice = "Raise `draws`."
        if posterior.chains_and_draws[1] >= 500:
            advice = "Look for parameters that can swap or offset each other, and give them tighter priors or an order."
        message = f"The chains disagree about {names(high.index, 3)} ({figure}), so the draws can't be trusted."
        yield Finding("sampler-r-hat", "fail", f"{message} {advice}", line)
    elif table[["ess_bulk", "ess_tail"]].min(axis=None) >= ESS_FAILS:
        message = f"The chains don't quite agree about {names(high.index, 3)} ({figure}). Raise `draws`."
        yield Finding("sampler-r-hat", "warning", message, line)


def _effective_draws(posterior: Posterior, table: "DataFrame") -> Iterator[Finding]:
    chains, draws = posterior.chains_and_draws
    lowest = table[["ess_bulk", "ess_tail"]].min(axis=1).sort_values()
    if lowest.isna().all():
        message = f"{counted(draws, 'draw')} a chain can't show whether the sampler converged. Raise `draws`."
        yield Finding("sampler-ess", "fail", message)
    elif not (low := lowest[lowest < ESS_WARNS]).empty:
        worst = table.loc[[low.index[0]]].iloc[0]
        fails = low.iloc[0] < ESS_FAILS
        message = (
            f"The {chains * draws:,} draws of {names(low.index, 3)} are worth as few as {low.iloc[0]:.0f} independent "
            f"ones (bulk ESS {worst['ess_bulk']:.0f}, tail ESS {worst['ess_tail']:.0f}), so "
            f"{'the estimates cannot be trusted' if fails else 'the estimates are rough'}. "
            f"Raise `draws` until that is {ESS_WARNS} or more."
        )
        yield Finding("sampler-ess", "fail" if fails else "warning", message, _line(posterior.model, low.index[0]))


def _divergences(posterior: Posterior) -> Iterator[Finding]:
    diverging = np.ravel(posterior.stats.get("diverging", False)).astype(bool)
    if not diverging.any():
        return
    share, opening = diverging.mean(), f"{diverging.sum():,} of {diverging.size:,} draws diverged"
    if share <= NEGLIGIBLE_DIVERGENCES:
        yield Finding("sampler-divergences", "note", f"{opening}, which is too few to matter to most estimates.")
        return
    fails = share > DIVERGENT_FAILS
    effect = "so the draws can't be trusted" if fails else "so part of the posterior may have been missed"
    place, advice, line = "", "tighter priors", None
    if found := _where_diverging(posterior, diverging):
        parameter, side = found
        place, line = f", mostly where `{parameter.name}` is {side}", parameter.span.line
        advice = f"a prior that keeps `{parameter.name}` from such values"
    message = f"{opening}{place}, {effect}. Try `target_accept=0.99`, or {advice}."
    yield Finding("sampler-divergences", "fail" if fails else "warning", message, line)


def _where_diverging(posterior: Posterior, diverging: np.ndarray) -> tuple[ir.Parameter, str] | None:
    """The scalar parameter whose divergent draws lie furthest to one side, if any clearly do."""
    pooled, leanings = posterior.pooled, {}
    for parameter in posterior.model.parameters:
        if not parameter.hidden and not parameter.dims:
            values = pooled[parameter.name]
            leanings[parameter.name] = np.searchsorted(np.sort(values), values[diverging]).mean() / len(values) - 0.5
    name = max(leanings, key=lambda one: abs(leanings[one]), default=None)
    if name is None or abs(leanings[name]) < max(0.2, 0.9 / np.sqrt(diverging.sum())):
        return None
    return next(one for one in posterior.model.parameters if one.name == name), "low" if leanings[name] < 0 else "high"


def _tree_depth(posterior: Posterior) -> Iterator[Finding]:
    share = float(np.mean(posterior.stats.get("reached_max_treedepth", 0)))
    if share > DEEPEST_WARNS:
        message = (
            f"{percent(share)} of the draws reached the limit on tree depth, which makes sampling slow but not wrong. "
        )
        yield Finding("sampler-tree-depth", "warning", message + _advice_on_depth(posterior.model))


def _advice_on_depth(model: ir.Model) -> str:
    noise = noise_in_recursions(model)
    if not noise or model.clock is None:
        return "Centre and scale the predictors, or tighten the priors of parameters that offset each other."
    (name, state), clock = next(iter(noise.items())), model.clock.name
    return (
        f"Each `{name}` moves every later `{state}`, so they offset each other. Write `{state}` as a latent series, "
        f"with no `{name}`: `{state}[{clock}] ~ Normal(... {state}[{clock} - 1], ...)` and `{state}[first] ~ ...`."
    )


def energy_fractions(energy: np.ndarray) -> np.ndarray:
    """Each chain's E-BFMI (Betancourt 2016)."""
    with np.errstate(all="ignore"):
        return np.square(np.diff(energy, axis=1)).mean(axis=1) / energy.var(axis=1, ddof=1)


def _energy(posterior: Posterior) -> Iterator[Finding]:
    if "energy" not in posterior.stats or posterior.chains_and_draws[1] < 20:
        return
    if (lowest := energy_fractions(posterior.stats["energy"]).min()) < BFMI_WARNS:
        message = (
            f"The sampler moves slowly between the posterior's centre and its tails (E-BFMI {lowest:.2f}, where "
            f"{BFMI_WARNS} is the least wanted). Try lighter-tailed priors on the scales, and raise `draws`."
        )
        yield Finding("sampler-energy", "warning", message)


def _line(model: ir.Model, element: str) -> int | None:
    variable = model.variables.get(element) or model.variables.get(element.partition("[")[0])
    return variable.span.line if variable else None
