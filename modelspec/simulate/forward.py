"""Running a model forwards: each variable is drawn after those that it reads."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.discrete import is_discrete
from modelspec.ir.facts.generating import generating_expressions
from modelspec.simulate.errors import CannotSimulate, drawing
from modelspec.simulate.gaps import draw_gaps, joint_line
from modelspec.simulate.outcomes import draw_outcome, on_covered_rows, with_uncovered_rows
from modelspec.simulate.parameters import Restricted, pieces_of
from modelspec.simulate.past import formulas_of, stepped_with
from modelspec.simulate.stepping import Stepper
from modelspec.stats.random_streams import generator


class Forward:
    """Draws whatever is asked for and is not `given`. Outcome columns that are `held` are read from the data.

    Draws that are `weighted` are proposals for the prior. Others take the values of their parents as settled.
    Each variable has a random stream of its own, so its draws don't depend on what else is in the model.
    A variable in `partial` keeps the elements that are numbers there, as a forecast keeps the fitted times.
    """

    def __init__(
        self,
        model: ir.Model,
        given: Mapping[str, Array],
        draws: int,
        rng: Generator,
        held: Collection[str] = (),
        weighted: bool = False,
        partial: Mapping[str, Array] | None = None,
    ) -> None:
        self.model, self.draws, self.held, self.weighted = model, draws, held, weighted
        self.evaluator = ir.Evaluator(model, given)
        self.partial = partial or {}
        self.seed = int(rng.integers(2**63))
        self.log_weights: list[Array] = []  # from restrictions: see `Restricted`
        self.factors_drawn: list[ir.Factor] = []
        self.simulated: Pooled = {}
        self._outcomes: dict[str, Pooled] = {}
        self._imputed_from = {outcome.imputed: outcome for outcome in model.outcomes if outcome.imputed}

    def get(self, names: Iterable[str]) -> Pooled:
        """Parameters, definitions and outcome columns, each with all the draws."""
        wanted = list(names)
        self.prepare(wanted)
        found = {
            name: self.simulated[name] if name in self.simulated else self.evaluator.variable(name) for name in wanted
        }
        return {
            name: value if len(value) == self.draws else np.broadcast_to(value, (self.draws, *value.shape[1:]))
            for name, value in found.items()
        }

    def prepare(self, names: Iterable[str]) -> None:
        """Draw all that `names` need. Definitions are left to the evaluator."""
        pending, started = [(name, False) for name in names], set()
        ready = set[str]()
        while pending:  # no recursion: variables can form a long chain
            name, inputs_ready = pending.pop()
            if name in ready or name in self.evaluator.values:
                continue
            if inputs_ready:
                self._draw(name)
                ready.add(name)
            elif name in started:
                raise CannotSimulate(f"the prior of `{name}` depends on itself", self.model.owners[name].span)
            else:
                started.add(name)
                pending += [(name, True), *((used, False) for used in self._inputs(name))]

    def _inputs(self, name: str) -> list[str]:
        owner = self.model.owners[name]
        if isinstance(owner, ir.Outcome) and name in self.held:
            return [owner.imputed] if owner.imputed else []
        if isinstance(owner, ir.Parameter) and not all(self.model.shape(owner.dims)):
            return []
        source = self._imputed_from.get(name, owner)
        if members := self._stepped_with(source):
            nodes = ir.nodes(*(root for own in members for root in formulas_of(self.model, self.model.variables[own])))
            read = {node.name for node in nodes if isinstance(node, ir.Ref)}
            return sorted(used for used in read if self.model.owners[used].name not in members)
        if isinstance(source, ir.Parameter):
            formulas = [one for piece in pieces_of(self.model, source) for one in ir.expressions_of(piece.distribution)]
            return sorted(self.model.variables_read(*formulas) - {name})
        formulas = generating_expressions(source) if isinstance(source, ir.Outcome) else source.expressions
        return [node.name for node in ir.nodes(*formulas) if isinstance(node, ir.Ref)]

    def _stepped_with(self, variable: ir.Variable) -> frozenset[str]:
        if self.model.clock is None:
            return frozenset()
        return stepped_with(self.model, variable, {*self.evaluator.values, *self.held})

    def _step(self, members: frozenset[str]) -> None:
        """Draw variables that read each other's past."""
        rng = generator(self.seed, min(members))
        stepped = Stepper(self.evaluator, members, self.draws, rng, self.partial).run()
        self.evaluator.values.update(stepped)
        for outcome in self.model.outcomes:
            if outcome.name in members:
                self._outcomes[outcome.name] = on_covered_rows(outcome, self.evaluator, stepped)
                self.simulated |= self._outcomes[outcome.name]

    def _keeping_partial(self, name: str, drawn: Array) -> Array:
        kept = self.partial.get(name)
        return drawn if kept is None else np.where(np.isnan(kept), drawn, kept)

    def _draw(self, name: str) -> None:
        owner, values = self.model.owners[name], self.evaluator.values
        if name not in self.held and (members := self._stepped_with(self._imputed_from.get(name, owner))):
            self._step(members)
        if name in values:
            return
        if isinstance(owner, ir.Outcome) and name not in self.held:
            drawn = with_uncovered_rows(owner, self.evaluator, self._outcome(owner))[name]
            values[name] = self._keeping_partial(name, drawn)
            self.simulated[name] = self._keeping_partial(name, self._outcome(owner)[name])
        elif isinstance(owner, ir.Parameter) and not all(shape := self.model.shape(owner.dims)):
            values[name] = np.empty((1, *shape))
        elif isinstance(owner, ir.Parameter) and name in self._imputed_from:
            assert owner.imputes is not None
            gaps = np.isnan(self.model.data[owner.imputes].values)
            values[name] = self._outcome(self._imputed_from[name])[owner.imputes][:, gaps]
        elif isinstance(owner, ir.Parameter):
            values[name] = self._keeping_partial(name, self._parameter(owner))

    def _parameter(self, parameter: ir.Parameter) -> Array:
        if not self.weighted and (line := joint_line(self.model, parameter)):
            return draw_gaps(parameter, line, self.evaluator, self.draws, generator(self.seed, parameter.name))
        pieces = pieces_of(self.model, parameter)
        prior = Restricted(parameter, pieces, self.evaluator, self.draws)
        with drawing(shown_name(self.model, parameter), parameter.span):
            if parameter.stands_for == "typical" and not is_discrete(self.model, parameter):  # no class is average
                return prior.centre()
            value = (prior.draw if self.weighted else prior.draw_given_parents)(generator(self.seed, parameter.name))
        self.log_weights += [] if prior.log_weight is None else [prior.log_weight]
        self.factors_drawn += [piece.factor for piece in pieces if piece.factor]
        return value

    def _outcome(self, outcome: ir.Outcome) -> Pooled:
        if outcome.name not in self._outcomes:
            rng = generator(self.seed, outcome.name)
            self._outcomes[outcome.name] = draw_outcome(
                outcome, self.evaluator, self.draws, rng, fill=not self.weighted
            )
        return self._outcomes[outcome.name]


def stands_for(model: ir.Model, parameter: ir.Parameter) -> list[ir.Definition]:
    """The user's parameters that are expressed through a hidden one."""
    return [one for one in model.definitions if one.is_parameter and parameter.name in model.ancestors(one.value)]


def shown_name(model: ir.Model, parameter: ir.Parameter) -> str:
    return (
        next((one.name for one in stands_for(model, parameter)), parameter.name) if parameter.hidden else parameter.name
    )
