"""The spec while it is being written, and the priors that the user gave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from modelspec.formulas.rows import CompleteRows
from modelspec.formulas.wording import Names, stem_of
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.roles import is_distribution_call
from modelspec.messages import SpecError, listing, nearest
from modelspec.syntax import parse, to_text, tree

_CONSTANT = re.compile(r"\s*constant\(\s*(-?[0-9]*\.?[0-9]+)\s*\)\s*")  # brms's way to fix a parameter


@dataclass
class SpecDraft:
    """The lines so far, in the order of the spec's paragraphs. `given` is the user's `priors`."""

    rows: CompleteRows
    names: Names
    given: Mapping[str, str]
    model: list[str] = field(default_factory=list)
    data_lines: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    own_priors: list[str] = field(default_factory=list)
    default_priors: list[str] = field(default_factory=list)
    varying: list[str] = field(default_factory=list)  # group effects and functions: last, as they are in a summary
    remarks: list[str] = field(default_factory=list)  # on the default priors
    _defined: dict[tree.Expr, str] = field(default_factory=dict)
    _offered: list[str] = field(default_factory=list)
    _used: set[str] = field(default_factory=set)

    def as_column(self, node: tree.Expr, stem: str | None = None) -> str:
        """A name for `node`'s values: its own, or that of a new definition."""
        if isinstance(node, tree.Name):
            return to_text(node)
        if node not in self._defined:
            self._defined[node] = self.names.fresh(stem or stem_of(to_text(node)))
            self.data_lines.append(f"{self._defined[node]} = {to_text(node)}")
        return self._defined[node]

    def given_key(self, keys: Sequence[str], kind: str | None) -> str | None:
        """The first of the `keys` that the user gave. After them comes the `kind`, unless it is a column's name."""
        if kind and kind not in self.rows.table.names:
            keys = [*keys, kind]
        by_plain_key = {_plain(key): key for key in self.given}
        return next((by_plain_key[key] for key in map(_plain, keys) if key in by_plain_key), None)

    def add_prior(self, left: str, default: str, keys: Sequence[str], kind: str | None = None) -> bool:
        """Add the line for `left`, and return whether it is the default."""
        self._offered.append(keys[0].replace('"', "").strip("`"))
        chosen = self.given_key(keys, kind)
        if chosen is None:
            self.default_priors.append(f"{left} ~ {default}")
            return True
        self._used.add(chosen)
        constant = _CONSTANT.fullmatch(self.given[chosen])
        if constant and left.isidentifier():
            self.own_priors.append(f"{left} = {constant[1]}")
        else:
            self.own_priors.append(f"{left} ~ {_distribution(chosen, self.given[chosen])}")
        return False

    def check_priors_used(self) -> None:
        for key in self.given:
            if key not in self._used:
                guess = nearest(key, self._offered)
                fix = f"The parameters are {listing([f'`{name}`' for name in self._offered], 20)}."
                message = f"`priors` has an entry for `{key}`, which no parameter of this formula takes."
                raise Mistake("unknown-prior", message, None, f"Did you mean `{guess}`? {fix}" if guess else fix)


def _plain(key: str) -> str:
    """A key without its spaces and quotes, and with an interaction's parts in one order."""
    return ":".join(sorted(re.sub(r"[\s`\"']", "", key).split(":")))


def _distribution(key: str, text: str) -> str:
    """The user's prior, printed again from its tree so that it can be nothing but one distribution."""
    try:
        statements = parse(f"x ~ {text}").statements
    except SpecError:
        statements = ()
    match statements:
        case (tree.Tilde() as line,) if is_distribution_call(line.value):
            return to_text(line).removeprefix("x ~ ")
    message = f"The prior for `{key}` is {text!r}, which is not one distribution."
    raise Mistake("bad-prior", message, None, 'Write it as in a spec, such as "Normal(0, 1)".')
