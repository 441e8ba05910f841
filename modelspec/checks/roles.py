"""What each parameter does in a model: whether it is a slope, an intercept, a scale or a standardised effect."""

from collections import defaultdict
from functools import cached_property

from modelspec import distributions, ir
from modelspec.functions.ranges import Range
from modelspec.ir.facts.parameter_roles import has_unit_scale

PRODUCTS = ("mul", "div", "matvec", "matmul")
LINEAR = (*PRODUCTS, "add", "sub", "neg", "transpose", "column", "stack", "concatenate", "flatten")
SCALE_ARGUMENTS = ("sdlog", "factor")  # besides those that a family records as its scale


class Roles:
    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self.multipliers: dict[str, list[ir.Expr]] = defaultdict(list)  # the data that a slope is multiplied by
        self.partners: dict[str, set[str]] = defaultdict(set)  # the parameters that one is multiplied by
        self.scaled: set[str] = set()  # those that are multiplied by anything unknown
        self.summed: set[str] = set()  # terms of a sum, and their factors
        self._terms: dict[ir.Expr, set[str]] = {}
        self._known: dict[ir.Expr, bool] = {}
        for variable in model.variables.values():
            for node in ir.nodes(*variable.expressions):
                self._terms[node] = self._visit(node)

    def _visit(self, node: ir.Expr) -> set[str]:
        """The parameters that reach `node` through sums and products alone."""
        if isinstance(node, ir.Ref):
            owner = self.model.owners[node.name]
            if isinstance(owner, ir.Definition):
                return self._terms.get(owner.value, set())
            return {node.name} if isinstance(owner, ir.Parameter) else set()
        if isinstance(node, ir.Take):
            return self._terms[node.base]
        if not isinstance(node, ir.Apply) or node.operation not in LINEAR:
            return set()
        found: set[str] = set().union(*(self._terms[operand] for operand in node.operands))
        if node.operation in PRODUCTS:
            unknown = [one for one in node.operands if not self._is_data(one)]
            data = [one for one in node.operands if one.rank and one not in unknown]
            self.scaled |= found if len(unknown) > 1 else set()
            for operand in node.operands:
                for name in self._terms[operand]:
                    self.multipliers[name] += data
                    self.partners[name] |= found - self._terms[operand]
        elif node.operation in ("add", "sub"):
            self.summed |= found
        return found

    def _is_data(self, node: ir.Expr) -> bool:
        imputed = isinstance(node, ir.Ref) and isinstance(self.model.owners[node.name], ir.Outcome)
        return imputed or self.model.is_known(node, self._known)

    def is_slope(self, name: str) -> bool:
        return bool(self.multipliers.get(name))

    def columns(self, name: str) -> list[str]:
        """Those that a slope is multiplied by."""
        return sorted(self.model.ancestors(*self.multipliers.get(name, ())) & self.model.data.keys())

    def is_standardised(self, parameter: ir.Parameter) -> bool:
        """Standard effects that another parameter scales. Their prior is a device, and not a belief."""
        return parameter.name in self.scaled and has_unit_scale(parameter)

    def is_scale(self, parameter: ir.Parameter) -> bool:
        """Whether making it smaller makes something else vary less."""
        partners = (self.model.variables[name] for name in self.partners[parameter.name])
        scaled = any(isinstance(one, ir.Parameter) and self.is_standardised(one) for one in partners)
        return ir.bounds_of(parameter)[0] == 0 and (scaled or any(scale for _, scale in self._uses[parameter.name]))

    def required_ranges(self, name: str) -> list[Range]:
        """The ranges of the arguments that a parameter is passed as."""
        return [allowed for allowed, _ in self._uses[name]]

    @cached_property
    def _uses(self) -> dict[str, list[tuple[Range, bool]]]:
        stated = [one.prior for one in self.model.parameters]
        stated += [case.distribution for outcome in self.model.outcomes for case in outcome.cases]
        uses = defaultdict(list)
        for plain in (plain for distribution in stated for plain in ir.families_of(distribution)):
            family = distributions.FAMILIES[plain.family]
            for position, (value, argument) in enumerate(zip(plain.arguments, family.arguments, strict=True)):
                is_scale = position == family.scale or argument.name in SCALE_ARGUMENTS
                for name in self._terms.get(value, ()):
                    uses[name].append((argument.range, is_scale))
        return uses

    @cached_property
    def used(self) -> set[str]:
        """The names that the outcomes depend on."""
        roots = [part for outcome in self.model.outcomes for part in outcome.expressions]
        return self.model.ancestors(*roots, through=(ir.Definition, ir.Parameter))

    @cached_property
    def stated(self) -> list[ir.Parameter]:
        """The parameters whose priors are the user's beliefs: not learnt from other parameters, and not devices."""
        return [one for one in self.roots if not self.is_standardised(one)]

    @cached_property
    def roots(self) -> list[ir.Parameter]:
        """The parameters whose priors read no unknown."""
        model = self.model
        return [
            one
            for one in model.parameters
            if not one.imputes
            and all(model.shape(one.dims))
            and all(model.is_known(part, self._known) for part in one.expressions)
        ]


def is_structured(parameter: ir.Parameter) -> bool:
    """A simplex or a correlation matrix, whose elements can't be moved one at a time."""
    return any(distributions.FAMILIES[plain.family].support.structure for plain in ir.families_of(parameter.prior))
