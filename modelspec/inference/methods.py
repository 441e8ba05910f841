"""The methods, and the choice between them. Each imports what it needs only when it runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from modelspec import ir
from modelspec.inference.posterior import Method, Posterior, Stored
from modelspec.inference.settings import Settings
from modelspec.inference.solver_failure import require_no_flipping
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.ir.facts.paths import solved_states
from modelspec.messages import Problem, SpecError, listing, nearest

MOST_NUMBERS_DRAWN = 250_000_000


@dataclass(frozen=True)
class Nuts:
    """Without `optimize`, PyMC samples the model as written."""

    optimize: bool = True

    name: ClassVar[str] = "nuts"
    title: ClassVar[str] = "Sampled by NUTS"
    source: ClassVar[str] = "posterior"
    has_chains: ClassVar[bool] = True
    is_approximate: ClassVar[bool] = False

    def fit(self, model: ir.Model, settings: Settings) -> Posterior:
        if not discrete_parameters(model) and not (self.optimize and ir.first_jump(model)):
            return self._fit_continuous(model, settings)
        from modelspec.inference.summed import fit_summed

        return fit_summed(model, settings, self._fit_continuous, EXACT, change_points=self.optimize)

    def _fit_continuous(self, model: ir.Model, settings: Settings) -> Posterior:
        from modelspec.inference.nuts.driver import sample_as_written, sample_nuts

        sample = sample_nuts if self.optimize else sample_as_written
        return sample(model, settings, self)

    def stored(self, analytic: None, parameter: str) -> Stored:
        return {}

    def restored(self, model: ir.Model, stored: Mapping[str, Stored]) -> None:
        return None


@dataclass(frozen=True)
class Quap:
    name: ClassVar[str] = "quap"
    title: ClassVar[str] = "Quadratic approximation at the mode"
    source: ClassVar[str] = "quadratic approximation"
    has_chains: ClassVar[bool] = False
    is_approximate: ClassVar[bool] = True

    def fit(self, model: ir.Model, settings: Settings) -> Posterior:
        if discrete := discrete_parameters(model):
            message = "The quadratic approximation is for continuous parameters, and this one is discrete."
            fix = "Leave out `method`, and it will be summed out."
            raise SpecError(Problem("unobserved-discrete", message, discrete[0].span, fix), model.spec.source)
        from modelspec.inference.quap import fit_quap

        return fit_quap(model, settings, self)

    def stored(self, analytic: Any, parameter: str) -> Stored:
        return {"mode": analytic.modes[parameter], "loadings": analytic.loadings[parameter]}

    def restored(self, model: ir.Model, stored: Mapping[str, Stored]) -> Any:
        from modelspec.inference.analytic import Gaussian

        modes = {name: arrays["mode"] for name, arrays in stored.items()}
        return Gaussian(modes, {name: arrays["loadings"] for name, arrays in stored.items()})


@dataclass(frozen=True)
class Exact:
    name: ClassVar[str] = "exact"
    title: ClassVar[str] = "Exact posterior"
    source: ClassVar[str] = "exact posterior"
    has_chains: ClassVar[bool] = False
    is_approximate: ClassVar[bool] = False

    def fit(self, model: ir.Model, settings: Settings) -> Posterior:
        if posterior := self.fit_if_conjugate(model, settings):
            return posterior
        if len(discrete_parameters(model)) == len(model.parameters):
            return NUTS.fit(model, settings)  # it sums them all out, which leaves nothing to sample
        message = (
            "This model has no exact posterior. Those that do: Beta with Binomial or Bernoulli, "
            "Gamma with Poisson or Exponential, and Normal with a Normal of known sd."
        )
        raise SpecError(Problem("not-conjugate", message, fix="Leave out `method`, and it will be sampled."))

    def fit_if_conjugate(self, model: ir.Model, settings: Settings) -> Posterior | None:
        from modelspec.inference.conjugate import fit_exact

        return None if discrete_parameters(model) else fit_exact(model, settings, self)

    def stored(self, analytic: Any, parameter: str) -> Stored:
        """A closed form follows from the model."""
        return {}

    def restored(self, model: ir.Model, stored: Mapping[str, Stored]) -> Any:
        posterior = self.fit_if_conjugate(model, Settings(draws=1, chains=1))
        return None if posterior is None else posterior.analytic


NUTS, QUAP, EXACT = Nuts(), Quap(), Exact()
METHODS: dict[str, Method] = {NUTS.name: NUTS, QUAP.name: QUAP, EXACT.name: EXACT}
AUTOMATIC = "auto"


def fit_posterior(model: ir.Model, settings: Settings, method: str = AUTOMATIC, optimize: bool = True) -> Posterior:
    """The posterior by the method of that name. "auto" is exact where it can be, unless `optimize` is off."""
    check_method(method)
    check_draws(model, settings.chains * settings.draws)
    if method == AUTOMATIC and optimize and (posterior := EXACT.fit_if_conjugate(model, settings)):
        return posterior
    chosen = Nuts(optimize) if method in (AUTOMATIC, NUTS.name) else METHODS[method]
    require_no_flipping(model)
    posterior = chosen.fit(model, settings)
    if solved_states(model):
        posterior = _solved_finely_enough(posterior, settings)
    return _with_enough_nodes(posterior, settings) if model.functions else posterior


def _solved_finely_enough(posterior: Posterior, settings: Settings) -> Posterior:
    """The fit, made again until the error of solving its differential equations doesn't show."""
    from modelspec.inference.solver_error import with_finer_tolerance

    while finer := with_finer_tolerance(posterior):
        if settings.announce:
            settings.announce("The data are exact enough to show the solver's error. Fitting again with finer steps.")
        posterior = posterior.method.fit(finer, settings)
    return posterior


def _with_enough_nodes(first: Posterior, settings: Settings) -> Posterior:
    """The fit, made again until the interpolation of each large Gaussian process doesn't show."""
    from modelspec.inference.refinement import refined

    posterior = first
    while finer := refined(posterior, is_first=posterior is first):
        if settings.announce:
            settings.announce("A function varies more finely than was allowed for. Fitting again.")
        posterior = first.method.fit(finer, settings)
    return posterior


def method_for_refits(method: Method) -> str:
    """The name of the method for the same model on other rows. An approximation is judged as itself."""
    return method.name if method.is_approximate else AUTOMATIC


def check_method(method: str) -> None:
    choices = (AUTOMATIC, *METHODS)
    if method not in choices:
        guess = nearest(str(method), choices)
        fix = f'Did you mean "{guess}"?' if guess else f"Use {listing(choices, last='or')}."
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
