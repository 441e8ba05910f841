"""Changes to a model's spec, from which a finding's `fix` is made."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import fields, replace
from functools import partialmethod
from typing import Any, Self

from modelspec import distributions, ir, syntax
from modelspec.frontend.lines.functions import USUAL_BASIS
from modelspec.frontend.names.roles import ROW_SUBSCRIPT, is_distribution_call, names_read, wrapper_of
from modelspec.functions.links import LINKS
from modelspec.messages import NOWHERE, Problem, Span
from modelspec.syntax import tree
from modelspec.syntax.precedence import SUM, level
from modelspec.syntax.splicing import rewritten

INVERSE_LINKS = ("exp", "inv_logit", "logistic", "invlogit", "expit", "plogis", "Phi", "pnorm", "inv_cloglog")
MEAN_ARGUMENTS = ("mean", "location", "mu", "meanlog", "eta", "p", "logit_p", "rate", "log_rate", "scale")


def written(name: str) -> str:
    """A name as the plain spelling has it: in back-quotes, if it is an odd one."""
    return syntax.to_text(tree.Name(name))


class SpecEdit:
    """One revision of a spec, made in steps. Each takes the plain spelling, and `text` gives the user's own.

    A step that can't be made in this spec spoils the edit, and `text` is then None.
    """

    def __init__(self, model: ir.Model) -> None:
        self.model, self.spoilt = model, False
        self.is_split = False
        self._lines: list[tree.Statement] = list(model.spec.statements)
        used = [node.id for line in self._lines for node in tree.walk(line) if isinstance(node, tree.Name)]
        self._taken = {name.casefold() for name in (*used, *model.inputs.headers, *model.owners, *model.data)}

    def text(self) -> str | None:
        if self.spoilt or tuple(self._lines) == self.model.spec.statements:
            return None
        return rewritten(self.model.spec, self._lines)

    def copy(self) -> Self:
        """The steps so far, as the start of another revision."""
        other = copy(self)
        other._lines, other._taken = [*self._lines], {*self._taken}
        return other

    def fresh(self, *words: str) -> str:
        """A plain name made of `words`, which neither the spec nor the table has."""
        stem = re.sub(r"\W+", "_", "_".join(words), flags=re.ASCII).strip("_")[:30]
        name, count = stem, 1
        while name.casefold() in self._taken:
            count += 1
            name = f"{stem}{count}"
        self._taken.add(name.casefold())
        return name

    def add_lines(self, *lines: str, after: Span | None = None) -> Self:
        """Below the line at `after`, or else below the last one that is no `expect` line."""
        stated = [at for at, line in enumerate(self._lines) if not isinstance(line, tree.Expect)]
        position = (self._position(after) if after else stated[-1]) + 1
        self._lines[position:position] = [_statement(line) for line in lines]
        return self

    def replace_line(self, span: Span, line: str) -> Self:
        position = self._position(span)
        self._lines[position] = replace(_statement(line), span=self._lines[position].span)
        return self

    def set_distribution(self, span: Span, distribution: str) -> Self:
        """Change the family of the `~` line at `span`, inside any `Censored`. Its left side and truncation stay."""
        if call := self._family_call(span):
            self._swap(call, _expression(distribution))
        return self

    def set_prior(self, name: str, distribution: str) -> Self:
        """Give the parameter `name` another prior, with any `T[...]`. It leaves a line that it shares with others."""
        lines = [line for line in self._lines_of(name) if isinstance(line, tree.Tilde)]
        if len(lines) != 1:
            return self._spoil()
        line, position = lines[0], self._lines.index(lines[0])
        new = _statement(f"x ~ {distribution}")
        assert isinstance(new, tree.Tilde)
        changed = replace(line, value=new.value, truncation=new.truncation)
        others = tuple(other for other in line.target.names if other.id != name)
        if others:
            self._lines[position] = replace(line, target=replace(line.target, names=others))
            own = replace(line.target, names=(tree.Name(name),))
            self._lines.insert(position + 1, replace(changed, target=own, span=NOWHERE))
        else:
            self._lines[position] = changed
        return self

    def arguments(self, span: Span) -> dict[str, str]:
        """The arguments of the family on the `~` line at `span`, by their names in the form that the user wrote."""
        return {name: syntax.to_text(value) for name, value in self._arguments(span).items()}

    def set_argument(self, span: Span, argument: str, value: str) -> Self:
        if old := self._arguments(span).get(argument):
            return self._swap(old, _expression(value))
        return self._spoil()

    def add_term(self, outcome: ir.Outcome, term: str, argument: str | None = None) -> Self:
        """Add `term` to the linear predictor of the outcome's mean, or of another `argument`, in each of its lines.

        An argument with a limited range and no link gets one: `rate * exp(term)`, or `inv_logit(logit(p) + term)`.
        """
        sites: dict[int, tuple[tree.Expr, tree.Expr]] = {}
        for case in outcome.cases:
            binding = self._binding(case.span)
            position = _position_of(binding, argument) if binding else None
            if binding is None or position is None:
                return self._spoil()
            role = binding.form.arguments[position]
            value = binding.values[position]
            site, is_linked = (value, False) if self.is_split else self._predictor(value)
            ends = (role.range.lower, role.range.upper)
            old, new = syntax.to_text(site), _plus(site, _expression(term))
            if not (is_linked or role.link or _is_sum(site)) and ends[0] == 0:
                new = _expression(f"inv_logit(logit({old}) + {term})" if ends[1] == 1 else f"({old}) * exp({term})")
            sites[id(site)] = (site, new)
        for site, new in sites.values():
            self._swap(site, new)
        return self

    def split_at_gaps(self, span: Span, column: str) -> Self:
        """Keep a copy of the `~` line at `span` for the rows that lack `column`. Later terms go to the others alone."""
        position = self._position(span)
        line, is_missing = self._lines[position], _expression(f"is.na({written(column)})")
        if self.is_split or not isinstance(line, tree.Tilde) or line.conditions:
            return self._spoil()
        copy = _statement(syntax.to_text(replace(line, conditions=(is_missing,))))
        self._lines[position : position + 1] = [replace(line, conditions=(tree.Unary("!", is_missing),)), copy]
        self.is_split = True
        return self

    def has_link(self, outcome: ir.Outcome) -> bool:
        """Whether a term that is added to the outcome's mean is on a link's scale, and so has no units."""
        binding = self._binding(outcome.span)
        position = _position_of(binding, None) if binding else None
        if binding is None or position is None:
            return False
        role, (site, is_linked) = binding.form.arguments[position], self._predictor(binding.values[position])
        return is_linked or bool(role.link) or (role.range.lower == 0 and not _is_sum(site))

    def own_arguments(self, span: Span) -> dict[str, str]:
        """As `arguments`, and also the family's own arguments where they were written in another form."""
        binding = self._binding(span)
        if binding is None:
            return {}
        given = []
        for role, value in zip(binding.form.arguments, binding.values, strict=True):
            inverse = {"log": "exp", "logit": "inv_logit", None: ""}.get(role.link, "softmax")
            given.append(_Text(f"{inverse}({syntax.to_text(value)})"))
        own = binding.form.convert(*given) if binding.form.convert else given
        return {role.name: str(value) for role, value in zip(binding.family.arguments, own, strict=True)} | (
            self.arguments(span)
        )

    def censor(self, span: Span, side: str, condition: str) -> Self:
        if call := self._family_call(span):
            self._swap(call, _expression(f"Censored({syntax.to_text(call)}, {side} = {condition})"))
        return self

    def take_log(self, span: Span) -> Self:
        """Make the `~` line at `span` one for the log of its outcome."""
        position = self._position(span)
        line = self._lines[position]
        if not isinstance(line, tree.Tilde) or line.truncation or line.target.wrapper:
            return self._spoil()
        self._lines[position] = replace(line, target=replace(line.target, wrapper=tree.Name("log")))
        return self

    def truncate_below(self, span: Span, lower: float) -> Self:
        position = self._position(span)
        line = self._lines[position]
        if not isinstance(line, tree.Tilde):
            return self._spoil()
        upper = line.truncation.upper if line.truncation else None
        self._lines[position] = replace(line, truncation=tree.Truncation(tree.Number(lower), upper))
        return self

    def enlarge_curve(self, column: str) -> str | None:
        """Give a spline or a smooth of `column` three times its basis, and return its new call. None if it has none."""
        for line in self._lines:
            for node in tree.walk(line):
                match node:
                    case tree.Call(tree.Name("spline"), (tree.Name(name), tree.Number(size))) if name == column:
                        larger = replace(node, arguments=(node.arguments[0], tree.Number(3 * size)))
                        self._resize(node.arguments[1], larger.arguments[1])
                    case tree.Tilde(target, tree.Call(tree.Name("Smooth")) as call) if (
                        tree.Name(column) in target.inputs
                    ):
                        sizes = [word.value for word in call.keywords if word.name == "k"]
                        size = sizes[0].value if sizes and isinstance(sizes[0], tree.Number) else USUAL_BASIS
                        others = [word for word in call.keywords if word.name != "k"]
                        node, larger = call, replace(call, keywords=(*others, tree.Keyword("k", tree.Number(3 * size))))
                    case _:
                        continue
                self._swap(node, larger)
                return syntax.to_text(larger)
        return None

    def _resize(self, old: tree.Expr, new: tree.Expr) -> None:
        def change(node: tree.Node) -> tree.Node | None:
            return replace(node, sizes=(new,)) if isinstance(node, tree.Declaration) and node.sizes == (old,) else None

        self._lines = [_changed(line, change) for line in self._lines]

    def replace_name(self, name: str, expression: str) -> Self:
        """Put `expression` wherever a right side reads `name`, other than as an index or inside a summary of it."""
        new = _expression(expression)

        def change(node: tree.Node) -> tree.Node | None:
            match node:
                case tree.Name(found) | tree.Index(tree.Name(found), (tree.Name("i"),)) if found == name:
                    return new
                case tree.Index() | tree.Target() | tree.Expect():
                    return node
                case tree.Call(tree.Name("mean" | "sd" | "median" | "min" | "max" | "scale")):
                    return node
            return None

        self._lines = [_changed(line, change) for line in self._lines]
        return self

    def centre(self, column: str, slope: str | None = None) -> Self:
        """Subtract its mean from `column` wherever it is a factor of a product, or only of those with `slope`."""
        centred = _expression(f"{written(column)} - mean({written(column)})")

        def change(node: tree.Node) -> tree.Node | None:
            if not isinstance(node, tree.Operation) or set(node.operators) != {"*"}:
                return None
            factors = [_name_in(factor) for factor in node.operands]
            if column not in factors or (slope and slope not in factors):
                return None
            pairs = zip(factors, node.operands, strict=True)
            return replace(node, operands=tuple(centred if name == column else factor for name, factor in pairs))

        before, self._lines = self._lines, [_changed(line, change) for line in self._lines]
        return self._spoil() if before == self._lines else self

    def centre_predictor_of(self, slope: str) -> Self:
        """Subtract its mean from what `slope` is multiplied by, in place of any number that is subtracted now."""

        def change(node: tree.Node) -> tree.Node | None:
            if not isinstance(node, tree.Operation) or node.operators != ("*",):
                return None
            if slope not in map(_name_in, node.operands):
                return None
            factors = (factor if _name_in(factor) == slope else _centred(factor) for factor in node.operands)
            return replace(node, operands=tuple(factors))

        before, self._lines = self._lines, [_changed(line, change) for line in self._lines]
        return self._spoil() if before == self._lines else self

    def drop_parameter(self, name: str) -> Self:
        """Take away every term of a sum that has `name` as a factor, and its prior."""

        def has_it(term: tree.Expr) -> bool:
            is_product = isinstance(term, tree.Operation) and set(term.operators) == {"*"}
            return name in map(_name_in, term.operands if is_product else (term,))  # type: ignore[union-attr]

        def change(node: tree.Node) -> tree.Node | None:
            if not (isinstance(node, tree.Operation) and _is_sum(node)):
                return None
            kept = [pair for pair in zip(("+", *node.operators), node.operands, strict=True) if not has_it(pair[1])]
            if len(kept) in (0, len(node.operands)):
                return None
            signs, (first, *rest) = zip(*kept, strict=True)
            first = tree.Unary("-", first) if signs[0] == "-" else first
            return tree.Operation((first, *rest), signs[1:]) if rest else first

        self._lines = [_changed(line, change) for line in self._lines]
        self.drop_unused(name)
        return self._spoil() if self._lines_of(name) else self

    def drop_unused(self, *names: str) -> Self:
        """Take away the lines of those `names` that no other line reads any longer."""
        for name in names:
            if any(read.id == name for line in self._lines for read in names_read(line)):
                continue
            for line in self._lines_of(name):
                position = self._lines.index(line)
                others = tuple(other for other in line.target.names if other.id != name)
                kept = [replace(line, target=replace(line.target, names=others))] if others else []
                self._lines[position : position + 1] = kept
        return self

    def _spoil(self) -> Self:
        self.spoilt = True
        return self

    def _position(self, span: Span) -> int:
        return next(at for at, line in enumerate(self._lines) if line.span.start <= span.start < line.span.end)

    def _lines_of(self, name: str) -> list[tree.Tilde | tree.Assign]:
        stated = (line for line in self._lines if not isinstance(line, tree.Expect))
        return [line for line in stated if tree.Name(name) in line.target.names]

    def _swap(self, old: tree.Node, new: tree.Node) -> Self:
        before = self._lines
        self._lines = [_changed(line, lambda node: new if node is old else None) for line in before]
        return self._spoil() if old != new and before == self._lines else self

    def _family_call(self, span: Span) -> tree.Call | None:
        line = self._lines[self._position(span)]
        call = line.value if isinstance(line, tree.Tilde) else None
        if isinstance(call, tree.Call) and wrapper_of(call) == "Censored" and call.arguments:
            call = call.arguments[0]
        if isinstance(call, tree.Call) and not wrapper_of(call):
            return call
        self._spoil()
        return None

    def _binding(self, span: Span) -> distributions.Binding | None:
        call = self._family_call(span)
        binding = distributions.bind(call) if call else None
        return None if isinstance(binding, Problem) else binding

    def _arguments(self, span: Span) -> dict[str, tree.Expr]:
        if binding := self._binding(span):
            return {role.name: value for role, value in zip(binding.form.arguments, binding.values, strict=True)}
        return {}

    def _predictor(self, node: tree.Expr) -> tuple[tree.Expr, bool]:
        """The expression behind an argument to which a term can be added, and whether a link lies between the two."""
        match node:
            case tree.Call(tree.Name(function), (inner,)) if function in INVERSE_LINKS:
                return self._predictor(inner)[0], True
            case tree.Operation(factors, operators) if set(operators) <= {"*", "/"}:  # a rate times an exposure
                linked = [site for site, is_linked in map(self._predictor, factors) if is_linked]
                return (linked[0], True) if len(linked) == 1 else (node, False)
            case tree.Name() | tree.Index(tree.Name(), (tree.Name("i"),)):
                for line in self._lines_of(_name_in(node) or ""):
                    is_by_row = line.target.subscripts in ((), (tree.Name(ROW_SUBSCRIPT),))
                    if is_by_row and not is_distribution_call(line.value):
                        site, is_linked = self._predictor(line.value)
                        return site, is_linked or bool(line.target.wrapper and line.target.wrapper.id in LINKS)
        return node, False


class _Text(str):
    """An expression in brackets, on which a form's arithmetic can be done."""

    def _join(self, operator: str, other: object, is_first: bool = True) -> "_Text":
        left, right = (self, other) if is_first else (other, self)
        return _Text(f"(({left}) {operator} ({right}))")

    __add__, __radd__ = partialmethod(_join, "+"), partialmethod(_join, "+", is_first=False)
    __sub__, __rsub__ = partialmethod(_join, "-"), partialmethod(_join, "-", is_first=False)
    __mul__, __rmul__ = partialmethod(_join, "*"), partialmethod(_join, "*", is_first=False)
    __truediv__, __rtruediv__ = partialmethod(_join, "/"), partialmethod(_join, "/", is_first=False)
    __pow__, __neg__ = partialmethod(_join, "^"), partialmethod(_join, "-", 0, is_first=False)


def _position_of(binding: distributions.Binding, argument: str | None) -> int | None:
    roles = binding.form.arguments
    for wanted in (argument,) if argument else MEAN_ARGUMENTS:
        for position, role in enumerate(roles):
            if not role.rank and wanted in (role.name, *(role.aliases if argument else ())):
                return position
    return None


def _name_in(node: tree.Expr) -> str | None:
    """The `b` of `b` or `b[g]`."""
    base = node.base if isinstance(node, tree.Index) else node
    return base.id if isinstance(base, tree.Name) else None


def _centred(predictor: tree.Expr) -> tree.Expr:
    def whole_column(node: tree.Node) -> tree.Node | None:
        return node.base if isinstance(node, tree.Index) and node.subscripts == (tree.Name(ROW_SUBSCRIPT),) else None

    match predictor:
        case tree.Operation((column, tree.Number()), ("-",)):
            predictor = column
    return tree.Operation((predictor, tree.Call(tree.Name("mean"), (_changed(predictor, whole_column),))), ("-",))


def _is_sum(node: tree.Expr) -> bool:
    return level(node) == SUM


def _plus(first: tree.Expr, second: tree.Expr) -> tree.Expr:
    left, right = (
        part if isinstance(part, tree.Operation) and _is_sum(part) else tree.Operation((part,), ())
        for part in (first, second)
    )
    return tree.Operation((*left.operands, *right.operands), (*left.operators, "+", *right.operators))


def _changed(node: Any, change: Callable[[tree.Node], tree.Node | None]) -> Any:
    """`node` with each outermost part that `change` answers for replaced. The other parts stay the same objects."""
    if isinstance(node, tuple):
        parts = tuple(_changed(part, change) for part in node)
        return node if all(new is old for new, old in zip(parts, node, strict=True)) else parts
    if not isinstance(node, tree.Node):
        return node
    if (new := change(node)) is not None:
        return new
    below = {field.name: getattr(node, field.name) for field in fields(node) if field.name != "function"}
    changed = {name: new for name, old in below.items() if (new := _changed(old, change)) is not old}
    return replace(node, **changed) if changed else node


def _expression(text: str) -> tree.Expr:
    return syntax.parse_expression(text)


def _statement(text: str) -> tree.Statement:
    return replace(syntax.parse(text).statements[0], span=NOWHERE)
