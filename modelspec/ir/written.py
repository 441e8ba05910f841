"""What later stages need to know about how the spec was written, so that they never read its tree."""

from dataclasses import dataclass

from modelspec.messages import Span


@dataclass(frozen=True)
class Mention:
    """A name at one place in the text."""

    name: str
    span: Span


@dataclass(frozen=True)
class WrittenLine:
    """One line of the spec, before anything in it was converted or folded into a constant."""

    span: Span
    targets: tuple[str, ...]  # the names on its left side; none for an `expect` line
    link: str | None  # the `log` of `log(s) ~ ...`
    distribution: str | None  # what is called after `~`, in the user's spelling
    reads: frozenset[str]  # the names on its right side
    calls: tuple[Mention, ...]  # its functions and distributions
    picks: tuple[Mention, ...]  # the names that a subscript picks from: the `v` of `v[g]` or `v[2]`, but not of `v[i]`
