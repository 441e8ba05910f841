"""What a parameter does in a model: a slope, a scale, a standardised effect, or the place of a step."""

import math
from collections import defaultdict
from functools import cached_property

from modelspec import distributions
from modelspec.functions.operations import STEPS
from modelspec.functions.ranges import Range
from modelspec.ir.distributions import Custom, Plain, families_of
from modelspec.ir.expressions import Apply, Const, Expr, Ref
from modelspec.ir.facts.discrete import is_discrete
from modelspec.ir.facts.products import Products
from modelspec.ir.facts.structure import bounds_of, nodes_behind
from modelspec.ir.model import Definition, Model, Outcome, Parameter

SCALE_ARGUMENTS = ("sdlog", "factor")  # besides those that a family records as its scale
FEWEST_ON_A_SCALE = 10  # values of a discrete unknown, from which it is judged like a continuous one


class ParameterRoles:
    """Whether each parameter of a model is a slope, a scale or a standardised effect."""

    def __init__(self, model: Model) -> None:
        self.model, self._products = model, Products(model)
        self.multipliers: dict[str, list[Expr]] = defaultdict(list)  # the data that a slope is multiplied by
        self.partners: dict[str, set[str]] = defaultdict(set)  # the parameters that each is multiplied by
        self.scaled: set[str] = set()  # those that are multiplied by anything unknown
        self.summed = self._products.summed
        self._known: dict[Expr, bool] = {}
        for name, multipliers in self._products.multipliers.items():
            for factor in (multiplier.factor for multiplier in multipliers):
                if not self._is_data(factor):
                    self.scaled.add(name)
                    self.partners[name] |= self._products.parameters_in(factor) - {name}
                elif factor.rank:
                    self.multipliers[name].append(factor)

    def _is_data(self, node: Expr) -> bool:
        imputed = isinstance(node, Ref) and isinstance(self.model.owners[node.name], Outcome)
        return imputed or self.model.is_known(node, self._known)

    def is_slope(self, name: str) -> bool:
        return bool(self.multipliers.get(name))

    def columns(self, name: str) -> list[str]:
        """Those that a slope is multiplied by."""
        return sorted(self.model.ancestors(*self.multipliers.get(name, ())) & self.model.data.keys())

    def is_standardised(self, parameter: Parameter) -> bool:
        """Standard effects that another parameter scales. Their prior is a device, and says nothing of their size."""
        return parameter.name in self.scaled and has_unit_scale(parameter)

    def is_scale(self, parameter: Parameter) -> bool:
        """Whether making it smaller makes something else vary less."""
        partners = (self.model.variables[name] for name in self.partners[parameter.name])
        scaled = any(isinstance(partner, Parameter) and self.is_standardised(partner) for partner in partners)
        return bounds_of(parameter)[0] == 0 and (scaled or any(scale for _, scale in self._uses[parameter.name]))

    def required_ranges(self, name: str) -> list[Range]:
        """The ranges of the arguments that a parameter is passed as."""
        return [allowed for allowed, _ in self._uses[name]]

    @cached_property
    def _uses(self) -> dict[str, list[tuple[Range, bool]]]:
        stated = [parameter.prior for parameter in self.model.parameters]
        stated += [case.distribution for outcome in self.model.outcomes for case in outcome.cases]
        stated += [factor.distribution for factor in self.model.factors if factor.series]
        uses = defaultdict(list)
        for plain in (plain for distribution in stated for plain in families_of(distribution)):
            family = plain.record
            for position, (value, argument) in enumerate(zip(plain.arguments, family.arguments, strict=True)):
                is_scale = position == family.scale or argument.name in SCALE_ARGUMENTS
                for name in self._products.parameters_in(value):
                    uses[name].append((argument.range, is_scale))
        return uses

    @cached_property
    def used(self) -> set[str]:
        """The names that the outcomes depend on."""
        roots = [part for outcome in self.model.outcomes for part in outcome.expressions]
        return self.model.ancestors(*roots, through=(Definition, Parameter))

    @cached_property
    def stated(self) -> list[Parameter]:
        """The parameters whose priors the user has stated: not learnt from other parameters, and not devices."""
        return [one for one in self.roots if not (self.is_standardised(one) or _is_a_state(self.model, one))]

    @cached_property
    def roots(self) -> list[Parameter]:
        """The parameters whose priors read no unknown."""
        model = self.model
        return [
            parameter
            for parameter in model.parameters
            if not (parameter.imputes or parameter.series)
            and all(model.shape(parameter.dims))
            and all(model.is_known(part, self._known) for part in parameter.expressions)
        ]


def _is_a_state(model: Model, parameter: Parameter) -> bool:
    """Whether it is a class or a yes-or-no, to which a prior's width and tails don't apply. A single count is none."""
    if not is_discrete(model, parameter):
        return False
    lower, upper = bounds_of(parameter)
    return bool(parameter.dims or parameter.hidden or upper - lower < FEWEST_ON_A_SCALE)


def is_structured(parameter: Parameter) -> bool:
    """A simplex or a correlation matrix, whose elements can't be moved one at a time."""
    return any(plain.record.support.structure for plain in families_of(parameter.prior))


def is_location_scale(prior: Plain) -> bool:
    """Whether a shifted and stretched value is of the same family, on the whole line."""
    family = distributions.FAMILIES[prior.family]
    has_both = None not in (family.location, family.scale)
    return has_both and family.lower is None and not family.rank and family.support.lower == -math.inf


def is_standard_set(parameter: Parameter) -> bool:
    """Whether it is a set of values with location 0 and a fixed scale, as in `z[g] ~ StudentT(4, 0, 2)`."""
    return _fixed_scale(parameter) is not None


def has_unit_scale(parameter: Parameter) -> bool:
    """Whether it is a standard set whose scale is 1, and so says nothing of how large the effects are."""
    scale = _fixed_scale(parameter)
    return scale is not None and bool((scale.value == 1).all())


def _fixed_scale(parameter: Parameter) -> Const | None:
    prior = parameter.prior
    is_effect = bool(parameter.dims or parameter.hidden)  # a single number that the user wrote so is a coefficient
    if not (is_effect and isinstance(prior, Plain) and is_location_scale(prior)):
        return None
    family = distributions.FAMILIES[prior.family]
    location, scale = prior.arguments[family.location or 0], prior.arguments[family.scale or 0]
    is_centred = isinstance(location, Const) and not location.value.any()
    return scale if is_centred and isinstance(scale, Const) else None


def steps(model: Model) -> dict[str, list[Expr]]:
    """The name of each parameter that the density compares or rounds, with the operations that do so."""
    found: dict[str, list[Expr]] = {}
    for node in nodes_behind(model, *(expression for part in model.densities for expression in part.expressions)):
        if not (isinstance(node, Apply) and node.operation in STEPS):
            continue
        for name in sorted(model.ancestors(node)):
            if isinstance(model.variables.get(name), Parameter):
                found.setdefault(name, []).append(node)
    return found


def is_top_level(model: Model, parameter: Parameter) -> bool:
    """Whether its prior depends on no other parameter."""
    return not any(isinstance(model.variables.get(name), Parameter) for name in model.ancestors(*parameter.expressions))


def has_improper_family(parameter: Parameter) -> bool:
    return any(not plain.record.proper for plain in families_of(parameter.prior))


def has_flat_prior(model: Model, parameter: Parameter) -> bool:
    """Whether its prior is improper, and no other line gives it a density."""
    has_second_prior = any(parameter.name in model.ancestors(factor.value) for factor in model.factors)
    return has_improper_family(parameter) and not (parameter.imputes or has_second_prior)


def may_be_improper(parameter: Parameter) -> bool:
    """Whether the user's prior for it is flat or `custom`, over a range with no end."""
    bounded = all(map(math.isfinite, bounds_of(parameter)))
    return (has_improper_family(parameter) or isinstance(parameter.prior, Custom)) and not (
        bounded or parameter.imputes
    )
