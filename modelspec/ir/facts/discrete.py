"""The unknowns of a model that are whole numbers."""

from modelspec.ir.distributions import Distribution, Plain, families_of
from modelspec.ir.expressions import Apply, Expr, Ref
from modelspec.ir.facts.structure import last_size
from modelspec.ir.model import Model, Outcome, Parameter


def is_whole(distribution: Distribution) -> bool:
    """Whether each value is one whole number."""
    families = [plain.record for plain in families_of(distribution)]
    return bool(families) and all(family.support.whole and not family.rank for family in families)


def counts_from(distribution: Distribution) -> int:
    """What is added to the family's own values where there are no data: categories count from 1."""
    return int(any(plain.record.categories is not None for plain in families_of(distribution)))


def own_distributions(model: Model, parameter: Parameter) -> list[Distribution]:
    """Those of the lines that give a parameter's elements their priors. For a column's gaps they are the column's."""
    for outcome in model.outcomes:
        if outcome.imputed == parameter.name:
            return [case.distribution for case in outcome.cases]
    lines = [factor.distribution for factor in model.factors if parameter.series and factor.series == parameter.name]
    return lines or [parameter.prior]


def is_discrete(model: Model, parameter: Parameter) -> bool:
    return parameter.whole or all(map(is_whole, own_distributions(model, parameter)))


def discrete_parameters(model: Model) -> list[Parameter]:
    return [parameter for parameter in model.parameters if is_discrete(model, parameter)]


def parameters_read(model: Model, *expressions: Expr) -> set[str]:
    """The names of the parameters that the expressions read, with those that fill the gaps of a column."""
    read = model.variables_read(*expressions)
    gaps = {outcome.imputed for outcome in model.outcomes if outcome.imputed and outcome.name in read}
    return {parameter.name for parameter in model.parameters if parameter.name in read | gaps}


def is_settled_by_discrete(model: Model, expression: Expr) -> bool:
    """Whether the expression reads unknowns, and they are all discrete."""
    owners = [model.owners[name] for name in model.variables_read(expression)]
    discrete = [is_discrete(model, owner) for owner in owners if isinstance(owner, Parameter)]
    discrete += [is_whole(owner.cases[0].distribution) for owner in owners if isinstance(owner, Outcome)]
    return bool(discrete) and all(discrete)


def category_count(model: Model, expression: Expr) -> int | None:
    """The number of categories, if the expression is an unknown category, counted from 1."""
    match model.resolved(expression):
        case Apply("add", (Ref(name), _)) if isinstance(owner := model.owners[name], Parameter) and owner.hidden:
            if isinstance(owner.prior, Plain) and owner.prior.record.categories is not None:
                return last_size(model, owner.prior.arguments[-1]) - owner.prior.record.categories
    return None


def reads_discrete(model: Model, *expressions: Expr) -> bool:
    names = {parameter.name for parameter in discrete_parameters(model)}
    return bool(names) and not names.isdisjoint(parameters_read(model, *expressions))
