"""What a fit holds, whatever the method, and what a method must do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.layout import ByChain, pool
from modelspec.inference.run_record import Record
from modelspec.inference.settings import Settings
from modelspec.messages import Finding

if TYPE_CHECKING:
    from modelspec.stats.bridge import LogMass

type Stored = Mapping[str, Array]  # the arrays that a file holds for one parameter, by their kind

MOST_MISSED = 0.02  # a share of the posterior that moves a probability by about its Monte Carlo error


class Method(Protocol):
    """A way to find a posterior. Nothing outside `inference` tests its name: it says what its draws are."""

    name: ClassVar[str]  # as users choose it, and as files record it
    title: ClassVar[str]  # heads a fit
    source: ClassVar[str]  # what the draws are from, for use in a sentence
    has_chains: ClassVar[bool]  # each draw depends on the last, so they need diagnostics. Otherwise none does.
    is_approximate: ClassVar[bool]  # more draws would not bring them to the posterior

    def fit(self, model: ir.Model, settings: Settings) -> "Posterior":
        """Raises `SpecError` for a model that it can't fit."""

    def stored(self, analytic: Any, parameter: str) -> Stored:
        """What a file must hold of a posterior's `analytic`, for one parameter."""

    def restored(self, model: ir.Model, stored: Mapping[str, Stored]) -> Any:
        """The `analytic` again, from what was stored for each parameter."""


@dataclass(frozen=True, eq=False)
class MissedMass:
    """What a search of the density found that the draws don't show.

    `share` of the posterior is in the wrong mode. It is NaN for a mode that can't be weighed.
    `endless` names each element with infinite mass in a tail, with the line of its prior.
    """

    share: float = 0.0
    endless: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Posterior:
    """`model` is as written, and `values` has each of its parameters.

    `analytic` is the closed form or the Gaussian approximation, where the method gives one. `record` has every run that
    NUTS made. A file holds neither that nor `missed`, but the findings on them, which come back among the `notes`.
    """

    model: ir.Model
    method: Method
    values: ByChain
    seed: int
    stats: Mapping[str, NDArray] = field(default_factory=dict)
    notes: tuple[Finding, ...] = ()
    analytic: Any = None
    missed: MissedMass = MissedMass()
    record: Record | None = None
    log_mass: "LogMass | None" = None  # the integral of the density, if the settings asked for it

    @property
    def chains_and_draws(self) -> tuple[int, int]:
        return next(iter(self.values.values())).shape[:2]

    @property
    def pooled(self) -> ir.Pooled:
        return pool(self.values)
