"""What must be read or drawn to compute some of a model's variables."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from modelspec import ir
from modelspec.ir.facts.generating import generating_expressions
from modelspec.ir.facts.lagged_rows import read_at_present
from modelspec.messages import NOWHERE, Span


def upstream_columns(model: ir.Model) -> set[str]:
    """The columns of outcomes that another `~` line reads in the same row."""
    found: set[str] = set()
    formulas = {name: one.expressions for name, one in model.variables.items() if not isinstance(one, ir.Definition)}
    read = {name: read_at_present(model, *expressions) for name, expressions in formulas.items()}
    for outcome in model.outcomes:
        if any(not names.isdisjoint(outcome.columns) for name, names in read.items() if name != outcome.name):
            found.update(outcome.columns)
    return found


@dataclass
class Needs:
    """`held` outcome columns are read, and their lines are needed only for those `with_gaps`.

    Parameters along `changed` axes are drawn from their priors. `scored` outcomes need their values and whole lines.
    """

    model: ir.Model
    held: Collection[str]
    with_gaps: Collection[str] = ()
    changed: Collection[str] = ()
    scored: bool = False

    variables: dict[str, ir.Variable] = field(default_factory=dict)
    data: dict[str, Span] = field(default_factory=dict)  # with a line that reads each
    expressions: list[ir.Expr] = field(default_factory=list)

    def of(self, names: Iterable[str]) -> "Needs":
        pending = list(names)
        while pending:
            owner = self.model.owners[pending.pop()]
            if owner.name not in self.variables:
                self.variables[owner.name] = owner
                pending += self._read(self._formulas(owner), owner.span)
        return self

    def can_read(self, expression: ir.Expr) -> bool:
        """Whether the data settle `expression`, with no parameter and nothing simulated."""
        followed = Needs(self.model, self.held, self.with_gaps)
        followed.of(followed._read([expression], NOWHERE))
        return all(
            isinstance(one, ir.Definition)
            or (
                isinstance(one, ir.Outcome)
                and (self.scored or one.columns[0] in self.held)
                and one.name not in self.with_gaps
            )
            for one in followed.variables.values()
        )

    def _formulas(self, owner: ir.Variable) -> list[ir.Expr]:
        if isinstance(owner, ir.Parameter) and owner.imputes in self.with_gaps:
            lines = [one for one in self.model.factors if owner.name in self.model.ancestors(one.value)]
            return [expression for line in lines for expression in line.expressions]
        if isinstance(owner, ir.Parameter):
            is_drawn = owner.stands_for or any(dim in self.changed for dim in owner.dims)
            return owner.expressions if is_drawn else []
        if isinstance(owner, ir.Definition):
            return owner.expressions
        read = self.scored or owner.columns[0] in self.held
        columns: list[ir.Expr] = [ir.Data(column) for column in owner.columns if read]
        if self.scored:
            return columns + owner.expressions
        drawn = not read or any(column in self.with_gaps for column in owner.columns)
        return columns + (generating_expressions(owner) if drawn else [])

    def _read(self, formulas: list[ir.Expr], span: Span) -> list[str]:
        self.expressions += formulas
        found = []
        for node in ir.nodes(*formulas):
            if isinstance(node, ir.Ref):
                found.append(node.name)
            elif isinstance(node, ir.Data) and node.name not in self.data:
                self.data[node.name] = span
                formula = self.model.data[node.name].formula
                found += self._read([formula], span) if formula else []
        return found
