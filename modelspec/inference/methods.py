"""Choosing a method, and running it."""

import math
from dataclasses import replace

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.inference.settings import Settings
from modelspec.ir.facts.parameter_roles import may_be_improper
from modelspec.messages import Problem, SpecError, listing, nearest

METHODS = ("auto", "nuts", "quap", "exact")
MOST_NUMBERS_DRAWN = 250_000_000


def fit_posterior(model: ir.Model, settings: Settings, method: str = "auto", optimize: bool = True) -> Posterior:
    """With `optimize` off, "auto" means NUTS. Each method imports only what it needs."""
    check_method(method)
    check_draws(model, settings.chains * settings.draws)
    if method == "exact" or (method == "auto" and optimize):
        from modelspec.inference.conjugate import fit_exact

        if posterior := fit_exact(model, settings):
            return posterior
        if method == "exact":
            message = (
                "This model has no exact posterior. Those that do: Beta with Binomial or Bernoulli, "
                "Gamma with Poisson or Exponential, and Normal with a Normal of known sd."
            )
            raise SpecError(Problem("not-conjugate", message, fix="Leave out `method`, and it will be sampled."))
    from modelspec.inference.angles import fit_round_circles

    if method == "quap":
        from modelspec.inference.quap import fit_quap

        return fit_round_circles(model, lambda rewritten: _with_tails_checked(fit_quap(rewritten, settings)))
    from modelspec.inference.nuts import sample_nuts
    from modelspec.rewrites.support_bounds_from_data import within_data

    def sample(rewritten: ir.Model) -> Posterior:
        return _with_tails_checked(sample_nuts(rewritten, settings, optimize))

    return replace(fit_round_circles(within_data(model) if optimize else model, sample), model=model)


def _with_tails_checked(posterior: Posterior) -> Posterior:
    """With a failure among its notes if a flat prior leaves it improper, which neither draws nor a mode need show."""
    if not any(map(may_be_improper, posterior.model.parameters)):
        return posterior
    from modelspec.engine.density import Density
    from modelspec.inference.missed_mass import check_tails
    from modelspec.inference.nuts.runs import lowered
    from modelspec.rewrites import compress

    density = Density(lowered(compress(posterior.model)))
    return replace(posterior, notes=(*posterior.notes, *check_tails(posterior, density)))


def check_method(method: str) -> None:
    if method not in METHODS:
        guess = nearest(str(method), METHODS)
        fix = f'Did you mean "{guess}"?' if guess else f"Use {listing(METHODS, last='or')}."
        raise SpecError(Problem("bad-option", f"There is no method called {method!r}.", fix=fix))


def check_draws(model: ir.Model, draws: int) -> None:
    """Refuse draws that would not fit in memory. The sampler's own statistics count as ten numbers a draw."""
    kept: list[ir.Variable] = [
        *model.parameters,
        *(definition for definition in model.definitions if definition.stored),
    ]
    each = 10 + sum(math.prod(model.shape(variable.dims)) for variable in kept)
    if draws * each > MOST_NUMBERS_DRAWN:
        message = (
            f"{draws:,} draws of this model are {draws * each:,} numbers, and the limit is {MOST_NUMBERS_DRAWN:,}."
        )
        fix = "Ask for fewer draws, or store less: drop `save>` and `gq>` from per-row definitions."
        raise SpecError(Problem("too-large", message, fix=fix))
