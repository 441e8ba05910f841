"""What to tell someone whose call fits no form of its distribution."""

from collections import Counter
from collections.abc import Sequence

from modelspec.distributions.names import BUGS_NAMES, Meaning, distribution_meant
from modelspec.distributions.records import Family, Form
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.messages import Problem, counted, listing
from modelspec.syntax import to_text, tree
from modelspec.syntax.hints.misspellings import folded, misspelling_of

_SIZED = "Leave it out. For several values, write `a[group] ~ ...` or `vector[3]: a ~ ...`."
_BOUNDED = "To cut a distribution at a bound, write `T[lower, upper]` after it, as in `Normal(0, 1) T[0, ]`."
_LOG_SCALE = (
    "`meanlog` and `sdlog` describe the value's log. For a value with mean m and standard deviation s, write "
    "`LogNormal(meanlog = log(m) - log1p((s / m)^2) / 2, sdlog = sqrt(log1p((s / m)^2)))`."
)
_NO_SUCH_FAMILY = (
    "Use one such as Normal, Binomial, Poisson, Exponential or Beta, or write its log density with `custom(...)`."
)
_NON_CENTRED = (
    "Write the centred form, with its mean of 0: `dmvnormNC(sigma, Rho)` is `dmvnorm2(0, sigma, Rho)`. "
    "It is non-centred for you where that helps."
)
_ONE_END = "Write `ZeroOneInflatedBeta(mean = m, phi = phi, zoi = p, coi = 0)` for extra zeros, or `coi = 1` for ones."
_T_SCALE = "Write `scale = ...`. For a standard deviation s, the scale is `s * sqrt((nu - 2) / nu)`."

# Keywords from other tools, for any family (None) or for one.
_HABITS: dict[tuple[str | None, str], str] = {
    **{(None, name): _SIZED for name in ("shape", "size", "dims")},
    **{(None, name): _BOUNDED for name in ("lower", "upper", "lb", "ub")},
    **{(None, name): "Leave it out: starting values are found for you." for name in ("initval", "init", "start")},
    (None, "observed"): "Leave it out. A name on the left of `~` is observed when the data have that column.",
    (None, "log"): "Leave it out: the log is taken for you.",
    **{("LogNormal", name): _LOG_SCALE for name in ("mean", "sd", "var", "variance", "s", "scale", "loc")},
    **{(family, "sd"): _T_SCALE for family in ("StudentT", "HalfStudentT")},
    **{("Uniform", name): "SciPy's `uniform(loc, scale)` is `Uniform(loc, loc + scale)`." for name in ("loc", "scale")},
    **{(family, "n"): "Leave it out: the size comes from the matrix's use." for family in ("LKJCorr", "LKJCholesky")},
    ("Exponential", "beta"): "Write `rate = ...`, as Stan means it, or `mean = ...`, as many textbooks do.",
    ("Exponential", "theta"): "Write `rate = ...` or `mean = ...`; textbooks use theta for either.",
    ("Weibull", "beta"): "Write `scale = ...`, as PyMC means it, or `shape = ...`, as many textbooks do.",
    ("Weibull", "lambda"): "Write `scale = ...`. BUGS's lambda is `scale^-shape`.",
    ("InverseGamma", "rate"): "Write `scale = ...`, which is the rate of the Gamma that one over the value follows.",
    ("Gompertz", "scale"): "Write `shape = ...` and `rate = ...`. SciPy's are `shape = 1 / scale, rate = c / scale`.",
    **{("LogLogistic", name): "Stan's `alpha` is `scale`, and its `beta` is `shape`." for name in ("alpha", "beta")},
    ("MvStudentT", "cov"): "Write `scale = ...`. For a covariance S, the scale matrix is `S * (nu - 2) / nu`.",
    ("MvNormal", "tau"): "Give the covariance, which is the inverse of the precision, as `cov = ...`.",
}


def signature(name: str, form: Form) -> str:
    return f"{name}({', '.join(argument.name for argument in form.arguments)})"


def unknown_distribution(call: tree.Call) -> Problem:
    name = call.function.id
    guess = distribution_meant(name, ["Mixture", "Censored", "custom", "ZeroSumNormal", "ICAR"])
    fix = f"Did you mean `{guess}`?" if guess else _NO_SUCH_FAMILY
    if name.endswith("NC"):
        fix = _NON_CENTRED
    elif folded(name) in ("zeroinflatedbeta", "oneinflatedbeta"):
        fix = _ONE_END
    elif folded(name).startswith(("trunc", "dtrunc", "dtnorm")):
        fix = _BOUNDED
    return Problem("unknown-distribution", f"`{name}` is not a known distribution.", call.function.span, fix)


def from_bugs(call: tree.Call) -> Problem:
    instead = BUGS_NAMES.get(call.function.id, "StudentT(nu = k, mean = mu, scale = 1 / sqrt(tau))")
    fix = (
        f"Write `{instead}`. Check the other lines too: here `dnorm` takes a standard deviation, so BUGS's "
        "`dnorm(mu, tau)` is `Normal(mu, precision = tau)`."
    )
    return Problem("bugs-distribution", f"This use of `{call.function.id}` is from BUGS or JAGS.", call.span, fix)


def several_readings(call: tree.Call, meaning: Meaning) -> Problem:
    name, given = call.function.id, [*call.arguments, *(keyword.value for keyword in call.keywords)]
    offers = [f"`{with_names(meaning.family.name, form, given)}` as in {reader}" for reader, form in meaning.readings]
    readings = " or ".join(f"`{signature(name, form)}`" for _, form in meaning.readings)
    message = f"`{name}` means different things to different readers: {readings}."
    return Problem("ambiguous-distribution", message, call.span, f"Name the arguments: {', or '.join(offers)}.")


def variance_or_sd(call: tree.Call, family: Family, form: Form, values: Sequence[tree.Expr], place: int) -> Problem:
    scale, written = form.arguments[place].name, to_text(values[place])
    variance = next((one.name for other in family.forms for one in other.arguments if "sigma2" in one.aliases), None)
    as_variance = f"{variance} = {written}" if variance and not form.cut_at_zero else f"{scale} = sqrt({written})"
    first, second = (
        f"`{call.function.id}({', '.join([*map(to_text, values[:place]), last])})`"
        for last in (as_variance, f"{scale} = {written}")
    )
    message = f"`{written}` looks like a variance, but `{call.function.id}` takes `{scale}` here, which is not squared."
    fix = f"Write {first} if it is a variance, or {second} if it is not."
    return Problem("ambiguous-distribution", message, values[place].span, fix)


def no_form(call: tree.Call, meaning: Meaning) -> Problem:
    forms = (*meaning.by_position, *meaning.by_name)
    known = list(dict.fromkeys(name for form in forms for one in form.arguments for name in (one.name, *one.aliases)))
    for keyword in call.keywords:
        if keyword.name not in known:
            return _unknown_keyword(call, keyword, meaning, known)
    for repeated, count in Counter(keyword.name for keyword in call.keywords).items():
        if count > 1:
            return Problem("argument-twice", f"`{repeated}` is given {count} times.", call.span, "Keep one.")
    counts = sorted({len(form.arguments) for form in meaning.by_position or forms})
    if len(call.arguments) + len(call.keywords) not in counts:
        return _wrong_count(call, meaning, counts)
    named = listing([f"`{keyword.name}`" for keyword in call.keywords])
    unnamed = f" with {counted(len(call.arguments), 'unnamed argument')}" if call.arguments else " together"
    message = f"`{call.function.id}` has no form that takes {named}{unnamed}."
    return Problem("argument-names", message, call.span, f"Name each argument, as one of {_offers(meaning)}.")


def _unknown_keyword(call: tree.Call, keyword: tree.Keyword, meaning: Meaning, known: list[str]) -> Problem:
    family = meaning.family
    fix = _HABITS.get((family.zeros_of or family.name, keyword.name)) or _HABITS.get((None, keyword.name))
    if not fix:
        guess = misspelling_of(keyword.name, known, known)
        fix = (f"Did you mean `{guess}`? " if guess else "") + f"It takes {_offers(meaning)}."
    message = f"`{call.function.id}` has no argument called `{keyword.name}`."
    return Problem("unknown-argument", message, keyword.span, fix)


def _wrong_count(call: tree.Call, meaning: Meaning, counts: list[int]) -> Problem:
    name, given = call.function.id, len(call.arguments) + len(call.keywords)
    shown = name if meaning.by_position else meaning.family.name
    forms = meaning.by_position or meaning.by_name[:1]
    takes = listing([*counts[:-1], counted(counts[-1], "argument")], last="or")
    fix = f"Write {listing([f'`{signature(shown, form)}`' for form in forms], last='or')}."
    if given > counts[-1] and any(map(_split_decimal, call.arguments, call.arguments[1:])):
        fix += " Write decimals with a point, as in `0.5`: a comma separates arguments."
    elif name in FUNCTION_NAMES:
        fix += f" For the function `{name}`, write `=` in place of `~`."
    elif call.arguments and isinstance(call.arguments[0], tree.Text):
        fix += " The variable's name goes only on the left of `~`."
    elif given > counts[-1] and forms[0].arguments and forms[0].arguments[-1].rank == 1:
        fix += f" `{forms[0].arguments[-1].name}` is one vector, such as `c(0.2, 0.3, 0.5)`."
    elif given == 1 and meaning.family.name == "Binomial":
        fix += " For an outcome that is 0 or 1, write `Bernoulli(p)`."
    return Problem("argument-count", f"`{name}` takes {takes}, but has {given} here.", call.span, fix)


def _split_decimal(first: tree.Expr, second: tree.Expr) -> bool:
    """Whether two arguments are whole numbers with only a comma between them."""
    first = first.operand if isinstance(first, tree.Unary) else first
    whole = all(isinstance(one, tree.Number) and one.value.is_integer() for one in (first, second))
    return whole and second.span.start == first.span.end + 1


def _offers(meaning: Meaning) -> str:
    offers = dict.fromkeys(f"`{with_names(meaning.family.name, form, ())}`" for form in meaning.by_name)
    return listing(list(offers), most=len(offers), last="or")


def with_names(name: str, form: Form, values: Sequence[tree.Expr]) -> str:
    """The call with every argument named, and with the user's values if there is one for each."""
    texts = map(to_text, values) if len(values) == len(form.arguments) else ["..."] * len(form.arguments)
    return f"{name}({', '.join(f'{one.name} = {text}' for one, text in zip(form.arguments, texts, strict=True))})"
