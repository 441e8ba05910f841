"""The families that a check offers in place of one that misses something, each written out as a spec would have it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Swap:
    """Another family's `call`, with the `priors` of its new parameters.

    A field in braces is a new parameter, an argument of the old family, or one of these, made from the fit:
    `log_mean` and `latent` are the old mean on the log scale and in units of a logistic error, `twice_spread` is two
    sds of the residuals, and `ceiling` is the least number of trials that would do.
    """

    call: str
    priors: Mapping[str, str] = field(default_factory=dict)
    most_skew: float = math.inf  # that its errors can have
    power: float | None = None  # of a value over its mean, that makes it about Normal; 0 stands for the log
    is_of_log: bool = False  # whether the call is for the outcome's log

    @property
    def family(self) -> str:
        return self.call.partition("(")[0]


@dataclass(frozen=True)
class Alternatives:
    """What to offer for each fault, likeliest first. Without any, a check's advice is general."""

    spread: tuple[str, ...] = ()  # the names, in any form, of the argument that sets the spread and not the mean
    wider: tuple[Swap, ...] = ()  # where this family's mean fixes its spread, and the data scatter more
    narrower: tuple[Swap, ...] = ()
    heavier_tails: tuple[Swap, ...] = ()
    lighter_tails: tuple[Swap, ...] = ()
    skewed_up: tuple[Swap, ...] = ()
    skewed_down: tuple[Swap, ...] = ()
    more_zeros: tuple[Swap, ...] = ()
    fewer_zeros: tuple[Swap, ...] = ()
    # For a family on the whole line, where the data are of a narrower kind.
    positive: tuple[Swap, ...] = ()
    skewed_logs: tuple[Swap, ...] = ()
    counts: tuple[Swap, ...] = ()
    ratings: tuple[Swap, ...] = ()
    binary: tuple[Swap, ...] = ()


# The shapes have no units, so one weak prior suits any data. Each covers about 0.1 to 100 times its neutral value.
_DISPERSION = {"dispersion": "LogNormal(1, 1.5)"}
_CONCENTRATION = {"concentration": "LogNormal(2.5, 1.5)"}
_SHAPE = {"shape": "LogNormal(0.5, 1)"}
_GAMMA_SHAPE = {"shape": "LogNormal(2, 2)"}
_SDLOG = {"sdlog": "HalfNormal(1)"}
_ZEROS = {"p_zero": "Beta(1, 1)"}
_NU = {"nu": "Gamma(shape = 2, rate = 0.1)"}  # Juárez and Steel's (2010)
_SOME_APART = {"share": "Beta(2, 8)", "shift": "Normal(0, {twice_spread})", "extra": "Exponential(0.5)"}


def _bell_curve(scale: str, *spread: str) -> Alternatives:
    """For a family of a `mean` and the argument `scale`."""
    width = f"{{{scale}}}"
    leaning = Swap(
        f"SkewNormal({{mean}} - 0.8 * {width} * {{lean}} / sqrt(1 + {{lean}}^2), {width}, {{lean}})",  # same mean
        {"lean": "Normal(0, 4)"},
        most_skew=0.9,
    )
    tailed = Swap(
        f"ExGaussian(mu = {{mean}} - {{tail}}, sigma = {width}, tau = {{tail}})",
        {"tail": "HalfNormal({twice_spread})"},
        most_skew=1.8,
    )
    some_apart = Swap(
        f"Mixture({{share}}, Normal({{mean}} + {{shift}}, {width} * (1 + {{extra}})), Normal({{mean}}, {width}))",
        _SOME_APART,
    )
    two_humps = Swap(
        f"Mixture({{share}}, Normal({{mean}} - {{apart}}, {width}), Normal({{mean}} + {{apart}}, {width}))",
        {"share": "Beta(4, 4)", "apart": "HalfNormal({twice_spread})"},
    )
    return Alternatives(
        spread=(scale, *spread),
        heavier_tails=(some_apart,),
        lighter_tails=(two_humps,),
        skewed_up=(leaning, tailed, some_apart),
        skewed_down=(leaning, some_apart),
        more_zeros=(Swap("HurdleLogNormal({p_zero}, {log_mean}, {sdlog})", _ZEROS | _SDLOG),),
        positive=(
            Swap("LogNormal({log_mean}, {sdlog})", _SDLOG, power=0),
            Swap("Gamma(shape = {shape}, mean = exp({log_mean}))", _GAMMA_SHAPE, power=1 / 3),
        ),
        skewed_logs=(
            Swap(
                "SkewNormal({log_mean} - 0.8 * {sdlog} * {lean} / sqrt(1 + {lean}^2), {sdlog}, {lean})",
                _SDLOG | {"lean": "Normal(0, 4)"},
                is_of_log=True,
            ),
        ),
        counts=(Swap("NegativeBinomial(exp({log_mean}), {dispersion})", _DISPERSION),),
        ratings=(Swap("OrderedLogistic({latent}, {cuts})", {"cuts": "Normal(0, 4)"}),),
        binary=(Swap("Bernoulli(inv_logit(4 * {mean} - 2))"),),  # the same line, near a chance of a half
    )


_NORMAL = _bell_curve("sd", "var", "precision")
TO_NORMAL = replace(_NORMAL, heavier_tails=(Swap("StudentT({nu}, {mean}, {sd})", _NU), *_NORMAL.heavier_tails))
TO_STUDENT_T = _bell_curve("scale")

_LOGS_APART = Swap(
    "Mixture({share}, LogNormal({meanlog} + {shift}, {sdlog} * (1 + {extra})), LogNormal({meanlog}, {sdlog}))",
    _SOME_APART | {"shift": "Normal(0, 2)"},
)
TO_LOG_NORMAL = Alternatives(
    spread=("sdlog", "varlog", "precision"),
    heavier_tails=(_LOGS_APART, Swap("LogLogistic(shape = 1.8 / {sdlog}, scale = exp({meanlog}))")),
    skewed_up=(_LOGS_APART,),
    skewed_down=(
        Swap("Weibull(1.3 / {sdlog}, exp({meanlog} + {sdlog} / 2))", most_skew=1.4),
        _LOGS_APART,
        Swap("Gamma(shape = {shape}, mean = exp({meanlog}))", _GAMMA_SHAPE, most_skew=0.6),
    ),
)

_WAITS = (
    Swap("Weibull({shape}, {mean})", _SHAPE),
    Swap("Weibull({shape}, 1 / {rate})", _SHAPE),
    Swap("Gamma(shape = {shape}, mean = 1 / {rate})", _SHAPE),
)
_LONG_WAITS = (Swap("LogNormal(-log({rate}) - {sdlog}^2 / 2, {sdlog})", {"sdlog": "HalfNormal(2)"}),)
TO_EXPONENTIAL = Alternatives(
    wider=_WAITS, narrower=_WAITS, heavier_tails=_LONG_WAITS + _WAITS, skewed_up=_LONG_WAITS, skewed_down=_WAITS
)

_FROM_GAMMA = (
    Swap("LogNormal(log({mean}), {sdlog})", _SDLOG),
    Swap("LogNormal(log({shape} / {rate}), {sdlog})", _SDLOG),
    Swap("LogLogistic(shape = {shape}, scale = {mean})", _GAMMA_SHAPE),
)
TO_GAMMA = Alternatives(
    spread=("sd", "shape"),
    heavier_tails=_FROM_GAMMA[::-1],
    skewed_up=_FROM_GAMMA,
    skewed_down=(Swap("Weibull({power}, {mean})", {"power": "LogNormal(1, 1)"}),),
)

_FROM_WEIBULL = (
    Swap("LogNormal(log({scale}), {sdlog})", {"sdlog": "HalfNormal(2)"}),
    Swap("LogLogistic(shape = {shape}, scale = {scale})"),
)
TO_WEIBULL = Alternatives(spread=("shape",), heavier_tails=_FROM_WEIBULL[::-1], skewed_up=_FROM_WEIBULL)

_NEGATIVE_BINOMIAL = (Swap("NegativeBinomial({rate}, {dispersion})", _DISPERSION),)
_HURDLE = Swap("HurdlePoisson(p_zero = {p_zero}, rate = {rate})", _ZEROS)
TO_POISSON = Alternatives(
    wider=_NEGATIVE_BINOMIAL,
    narrower=(Swap("Binomial({ceiling}, 1 - exp(-{rate} / {ceiling}))"),),
    heavier_tails=_NEGATIVE_BINOMIAL,
    skewed_up=_NEGATIVE_BINOMIAL,
    more_zeros=(Swap("ZeroInflatedPoisson(p_zero = {p_zero}, rate = {rate})", _ZEROS), _HURDLE),
    fewer_zeros=(_HURDLE,),
)

_SOME_HIGHER = Swap(
    "Mixture({share}, NegativeBinomial({mean} * (1 + {extra}), {dispersion}), NegativeBinomial({mean}, {dispersion}))",
    {"share": "Beta(1, 9)", "extra": "LogNormal(1, 1)"},
)
TO_NEGATIVE_BINOMIAL = Alternatives(
    spread=("dispersion",),
    heavier_tails=(_SOME_HIGHER,),
    skewed_up=(_SOME_HIGHER,),
    more_zeros=(
        Swap("ZeroInflatedNegativeBinomial(p_zero = {p_zero}, mean = {mean}, dispersion = {dispersion})", _ZEROS),
    ),
    fewer_zeros=(Swap("HurdleNegativeBinomial(p_zero = {p_zero}, mean = {mean}, dispersion = {dispersion})", _ZEROS),),
)

_BETA_BINOMIAL = (Swap("BetaBinomial(n = {n}, p = {p}, concentration = {concentration})", _CONCENTRATION),)
TO_BINOMIAL = Alternatives(
    wider=_BETA_BINOMIAL,
    heavier_tails=_BETA_BINOMIAL,
    more_zeros=(Swap("ZeroInflatedBinomial(p_zero = {p_zero}, n = {n}, p = {p})", _ZEROS),),
)
TO_BERNOULLI = Alternatives(
    heavier_tails=(Swap("Bernoulli({guess} / 2 + (1 - {guess}) * {p})", {"guess": "Beta(1, 19)"}),)
)
TO_GEOMETRIC = Alternatives(wider=(Swap("NegativeBinomial(1 / {p}, {dispersion})", _DISPERSION),))
BY_CONCENTRATION = Alternatives(spread=("concentration",))


def to_poisson_with_zeros(kind: str) -> Alternatives:
    """`kind` is the start of the family's name."""
    call = f"{kind}NegativeBinomial(p_zero = {{p_zero}}, mean = {{rate}}, dispersion = {{dispersion}})"
    return Alternatives(wider=(Swap(call, _DISPERSION),), heavier_tails=(Swap(call, _DISPERSION),))
