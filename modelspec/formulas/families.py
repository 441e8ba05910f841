"""The families that a formula can have, under their names here, in brms and in Bambi."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from modelspec.distributions import is_distribution
from modelspec.frontend.mistakes import Mistake
from modelspec.functions.operations import Array
from modelspec.messages import listing, nearest

# What the outcome is, which says how to find its centre and spread on the scale of the linear predictor.
type Kind = Literal["real", "logged", "positive", "count", "binary", "trials", "share", "ordinal", "categorical"]


@dataclass(frozen=True)
class AuxiliaryArgument:
    """An argument besides the mean, under its name in brms. A further line gives it a predictor through `link`.

    `typical` is a rough value on the scale of the link, from the outcome's values and their spread. In the `prior`,
    `{typical}` is that value and `{size}` its exponential.
    """

    name: str
    link: str
    prior: str
    typical: Callable[[Array, float], float] = lambda values, spread: 0.0


@dataclass(frozen=True)
class FormulaFamily:
    """`call` has the mean as `{mu}`, the trials as `{n}` and each of the `others` by name. The first link is the usual.

    Where the link belongs to the distribution, `calls` has one for each.
    """

    names: tuple[str, ...]
    kind: Kind
    call: str
    others: tuple[AuxiliaryArgument, ...] = ()
    links: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    takes_se: bool = False
    ends: tuple[float, ...] = ()  # that a share can be

    @property
    def name(self) -> str:
        return self.names[0]


def _gamma_shape(values: Array, spread: float) -> float:
    return -2 * math.log(spread)


def _concentration(values: Array, spread: float) -> float:
    return math.log(max(values.mean() * (1 - values.mean()) / values.var() - 1, 1))


SIGMA = AuxiliaryArgument("sigma", "log", "HalfStudentT(3, {size})", lambda values, spread: math.log(spread))
TAIL = AuxiliaryArgument("beta", "log", SIGMA.prior, SIGMA.typical)
NU = AuxiliaryArgument("nu", "log", "Gamma(2, 0.1)", lambda values, spread: 2.5)
SKEW = AuxiliaryArgument("alpha", "identity", "Normal(0, 4)")
DISPERSION = AuxiliaryArgument("shape", "log", "LogNormal({typical}, 2)", lambda values, spread: 1.0)
GAMMA_SHAPE = AuxiliaryArgument("shape", "log", "LogNormal({typical}, 2)", _gamma_shape)
WEIBULL_SHAPE = AuxiliaryArgument("shape", "log", "LogNormal({typical}, 1)", lambda values, spread: -math.log(spread))
PHI = AuxiliaryArgument("phi", "log", "LogNormal({typical}, 2)", _concentration)
TRIALS_PHI = AuxiliaryArgument("phi", "log", "LogNormal({typical}, 2)", lambda values, spread: 2.0)
ZI = AuxiliaryArgument("zi", "logit", "Beta(1, 1)")
HU = AuxiliaryArgument("hu", "logit", "Beta(1, 1)")
ZOI, COI = replace(ZI, name="zoi"), replace(ZI, name="coi")
CUTPOINTS = AuxiliaryArgument("cutpoints", "identity", "Normal(0, 3)")
QUANTILE = AuxiliaryArgument("quantile", "logit", "Beta(4, 4)")
NDT = AuxiliaryArgument("ndt", "log", "HalfNormal({size})", lambda values, spread: math.log(values[values > 0].min()))
WALD_SHAPE = replace(GAMMA_SHAPE, typical=lambda values, spread: math.log(values.mean() / spread**2))

_CHANCES = ("logit", "probit", "cloglog")
_LINKS: dict[Kind, tuple[str, ...]] = {
    "real": ("identity", "log"),
    "logged": ("identity",),
    "positive": ("log",),
    "count": ("log",),
    "binary": _CHANCES,
    "trials": _CHANCES,
    "share": _CHANCES,
    "ordinal": ("logit", "probit"),
    "categorical": ("logit",),
}


def _family(
    names: str, kind: Kind, call: str, *others: AuxiliaryArgument, takes_se: bool = False, ends: tuple[float, ...] = ()
) -> FormulaFamily:
    return FormulaFamily(tuple(names.split()), kind, call, others, _LINKS[kind], takes_se=takes_se, ends=ends)


_ORDINAL_CALLS = ("OrderedLogistic({mu}, {cutpoints})", "OrderedProbit({mu}, {cutpoints})")
_SHARES = "mean = {mu}, concentration = {phi}"
_COUNTS = "mean = {mu}, dispersion = {shape}"

# As in brms, the linear predictor is that of the mean, even where the distribution has another first argument.
FAMILIES = (
    _family("normal gaussian", "real", "Normal({mu}, {sigma})", SIGMA, takes_se=True),
    _family("student t StudentT", "real", "StudentT({nu}, {mu}, {sigma})", SIGMA, NU, takes_se=True),
    _family("laplace", "real", "Laplace({mu}, {sigma})", SIGMA),
    _family("cauchy", "real", "Cauchy({mu}, {sigma})", SIGMA),
    _family(
        "skew_normal",
        "real",
        "SkewNormal(location = {mu} - {sigma} * {alpha} / sqrt(pi / 2 + (pi / 2 - 1) * {alpha}^2),\n"
        "    scale = {sigma} / sqrt(1 - 2 / pi * {alpha}^2 / (1 + {alpha}^2)), shape = {alpha})",
        SIGMA,
        SKEW,
    ),
    _family("exgaussian", "real", "ExGaussian(mu = {mu} - {beta}, sigma = {sigma}, tau = {beta})", SIGMA, TAIL),
    _family("gumbel", "real", "Gumbel({mu}, {sigma})", SIGMA),
    _family(
        "asym_laplace AsymmetricLaplace",
        "real",
        "AsymmetricLaplace(location = {mu}, scale = {sigma}, quantile = {quantile})",
        SIGMA,
        QUANTILE,
    ),
    _family("lognormal", "logged", "LogNormal({mu}, {sigma})", SIGMA),
    _family("shifted_lognormal", "logged", "ShiftedLogNormal({mu}, {sigma}, {ndt})", SIGMA, NDT),
    _family("inverse_gaussian wald", "positive", "InverseGaussian({mu}, {shape})", WALD_SHAPE),
    _family("loglogistic", "positive", "LogLogistic(shape = {shape}, scale = {mu})", WEIBULL_SHAPE),
    _family("gamma", "positive", "Gamma(shape = {shape}, mean = {mu})", GAMMA_SHAPE),
    _family("exponential", "positive", "Exponential(mean = {mu})"),
    _family("weibull", "positive", "Weibull({shape}, scale = {mu} / tgamma(1 + 1 / {shape}))", WEIBULL_SHAPE),
    _family("beta", "share", "Beta(mean = {mu}, concentration = {phi})", PHI),
    _family(
        "zero_inflated_beta", "share", f"ZeroOneInflatedBeta({_SHARES}, zoi = {{zi}}, coi = 0)", PHI, ZI, ends=(0,)
    ),
    _family(
        "zero_one_inflated_beta",
        "share",
        f"ZeroOneInflatedBeta({_SHARES}, zoi = {{zoi}}, coi = {{coi}})",
        PHI,
        ZOI,
        COI,
        ends=(0, 1),
    ),
    _family("ordered_beta ordbeta", "share", "OrderedBeta({mu}, {phi}, {cutpoints})", PHI, CUTPOINTS, ends=(0, 1)),
    _family("bernoulli", "binary", "Bernoulli({mu})"),
    _family("binomial", "trials", "Binomial({n}, {mu})"),
    _family("beta_binomial", "trials", "BetaBinomial(n = {n}, p = {mu}, concentration = {phi})", TRIALS_PHI),
    _family("poisson", "count", "Poisson({mu})"),
    _family("negbinomial NegativeBinomial GammaPoisson", "count", f"NegativeBinomial({_COUNTS})", DISPERSION),
    _family("zero_inflated_poisson", "count", "ZeroInflatedPoisson({zi}, {mu})", ZI),
    _family("zero_inflated_binomial", "trials", "ZeroInflatedBinomial({zi}, {n}, {mu})", ZI),
    _family(
        "zero_inflated_negbinomial ZeroInflatedNegativeBinomial",
        "count",
        f"ZeroInflatedNegativeBinomial({{zi}}, {_COUNTS})",
        DISPERSION,
        ZI,
    ),
    _family("hurdle_poisson", "count", "HurdlePoisson({hu}, {mu})", HU),
    _family(
        "hurdle_negbinomial HurdleNegativeBinomial",
        "count",
        f"HurdleNegativeBinomial({{hu}}, {_COUNTS})",
        DISPERSION,
        HU,
    ),
    _family("hurdle_gamma", "positive", "HurdleGamma({hu}, shape = {shape}, mean = {mu})", GAMMA_SHAPE, HU),
    _family("hurdle_lognormal", "logged", "HurdleLogNormal({hu}, {mu}, {sigma})", SIGMA, HU),
    FormulaFamily(
        ("ordinal", "cumulative", "OrderedLogistic", "OrderedLogit"),
        "ordinal",
        "",
        (),
        _LINKS["ordinal"],
        _ORDINAL_CALLS,
    ),
    FormulaFamily(("ordered_probit",), "ordinal", "", (), ("probit",), _ORDINAL_CALLS[1:]),
    _family("categorical", "categorical", "Categorical(softmax({mu}))"),
)


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]|\(\)$", "", name).casefold()


_BY_NAME = {_folded(name): family for family in FAMILIES for name in family.names}


def family_named(name: str) -> FormulaFamily:
    if family := _BY_NAME.get(_folded(name)):
        return family
    usual = [family.name for family in FAMILIES]
    fix = f"The families are {listing(usual, len(usual))}."
    if "(" in name:
        fix = 'Give the link apart, as in `family="binomial", link="probit"`.'
    elif is_distribution(name):
        fix = "Start from the spec that `ms.formula` gives for a family like it, and change the outcome's line."
    elif guess := nearest(name, usual):
        fix = f'Did you mean "{guess}"? {fix}'
    raise Mistake("unknown-family", f"A formula has no family `{name}`.", None, fix)


def link_of(family: FormulaFamily, link: str | None) -> str:
    if link is None:
        return family.links[0]
    if link not in family.links:
        fix = f"Use {listing([f'"{name}"' for name in family.links], last='or')}."
        raise Mistake("unknown-link", f"The family {family.name} has no link `{link}`.", None, fix)
    return link


def call_of(family: FormulaFamily, link: str) -> str:
    return family.calls[family.links.index(link)] if family.calls else family.call


def is_whole(values: Array) -> bool:
    return not np.any(values % 1)
