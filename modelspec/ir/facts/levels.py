"""Whether each variable that a posterior reports is about the population, a spread, the groups or single rows."""

from enum import Enum, auto

from modelspec.ir.distributions import families_of
from modelspec.ir.expressions import Ref
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.ir.facts.group_effects import centre_of, group_effects, group_scales
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.ir.facts.structure import event_rank
from modelspec.ir.model import Model, Parameter


class Level(Enum):
    """In the order in which a paper reports them."""

    POPULATION = auto()
    SPREAD = auto()  # standard deviations, covariances and correlations
    GROUPS = auto()
    ROWS = auto()


def levels_of(model: Model) -> dict[str, Level]:
    """The level of each of `model.shown`. A definition's follows from the parameters that it reads."""
    effects, spreads = {effect.name for effect in group_effects(model)}, _spreads(model)
    effects |= {parameter.name for parameter in discrete_parameters(model)}
    levels = {}
    for variable in model.shown:
        read = model.variables_read(Ref(variable.name))
        group_axes = {dim for name in read & effects for dim in model.dims_of(name) if _has_labels(model, dim)}
        if any(model.axes[dim].kind in ("rows", "missing") for dim in variable.dims):
            levels[variable.name] = Level.ROWS
        elif group_axes.intersection(variable.dims):
            levels[variable.name] = Level.GROUPS
        elif read and read <= spreads:
            levels[variable.name] = Level.SPREAD
        else:
            levels[variable.name] = Level.POPULATION
    return levels


def _has_labels(model: Model, axis: str) -> bool:
    return model.axes[axis].kind == "labels"


def _spreads(model: Model) -> set[str]:
    """The parameters that set a spread about some centre, or a correlation. A Weibull's scale is neither."""
    lines = [parameter.prior for parameter in model.parameters]
    lines += [case.distribution for outcome in model.outcomes for case in outcome.cases]
    sizes, covariances = set(), set()
    for plain in (plain for line in lines for plain in families_of(line)):
        if plain.record.is_multivariate_normal:
            covariances |= model.ancestors(*plain.arguments[1:]) - model.ancestors(plain.arguments[0])
        elif centre_of(plain) is None:
            sizes |= model.ancestors(*plain.arguments)
    roles, of_groups = ParameterRoles(model), group_scales(model)

    def is_spread(parameter: Parameter) -> bool:
        if parameter.name in covariances or event_rank(parameter.prior) == 2:
            return True
        if parameter.name in of_groups:
            return centre_of(of_groups[parameter.name].prior) is not None
        return roles.is_scale(parameter) and parameter.name not in sizes

    return {parameter.name for parameter in model.parameters if is_spread(parameter)}
