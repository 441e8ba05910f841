"""Habits from other languages, each with what to type instead."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from modelspec.messages import Problem
from modelspec.syntax.tokens import Token, cover


class Habit(NamedTuple):
    """`pattern` matches whole tokens, with a space between them. Its groups fill the `{}` of `message` and `fix`."""

    code: str
    pattern: str
    message: str
    fix: str


_NAME = r"[^\W\d][\w.]*"
_MODULES = r"(?:np|numpy|math|pt|jnp|torch|pm\.math|scipy\.special)"
_STAN_TYPES = r"(?:real|int|vector|row_vector|matrix|simplex|ordered|array|corr_matrix|cov_matrix|cholesky_factor_corr)"
_REGRESSION = (
    "`y ~ Normal(mu, sigma)` and `mu = a[group] + b * x`, with a prior for each of `a[group]`, `b` and `sigma`"
)
_PRECISION = "BUGS and JAGS give `dnorm` a precision, and here it takes an sd: write `Normal(mu, 1 / sqrt(tau))`"

# These would parse, or would be blamed on something less to the point.
UNMISTAKABLE = (
    Habit(
        "bugs-habit",
        r"(?<=\) )[TI] \((?=(?: [^ ()]+){0,4} ,)",
        "The bounds of a truncation go in square brackets.",
        "Write `T[0, ]` for a lower bound of 0, or `T[0, 1]` for both bounds.",
    ),
    Habit(
        "r-code",
        r"([slvmt]?apply|replicate|Map|Reduce|do\.call|function) \(",
        "`{0}` is R code, and a model's text is never run as R.",
        "Write the expression for one row, and it applies to every row: `mu <- a + sum(B[i, ] * w)` or `a + B %*% w`.",
    ),
    Habit(
        "python-habit",
        r"(?:pm|pymc|numpyro|pyro|dist|stats)\.(Deterministic|deterministic) \(",
        "This is Python code.",
        "Write a definition as in `mu = a + b * x`.",
    ),
    Habit(
        "python-habit",
        rf"^(?:import|from) {_NAME}|^with {_NAME} \(|(?:pm|pymc|numpyro|pyro)\.(?:Model|sample\w*|Data|plate) \(",
        "This is Python code, and a spec holds only the model's own lines.",
        "Remove it, and write each variable as in `a ~ Normal(0, 1)`.",
    ),
    Habit(
        "python-habit",
        r"(?:pm|pymc|dist|stats)\.(\w+) \(",
        "This is how Python writes a distribution.",
        "Put the name on the left of a `~`, as in `a ~ {0}(...)`. A name that is in the data needs no `observed=`.",
    ),
    Habit("python-habit", rf"({_MODULES})\.(\w+) \(", "Functions need no `{0}.` here.", "Write `{1}(...)`."),
    Habit(
        "formula-habit",
        rf"(?<=[+~] )\( [01] (?:\+ {_NAME} ){{0,20}}\| {_NAME}"
        rf"|(?:brm|bf|g?lm|g?lmer|stan_g?lm(?:er)?) \((?= {_NAME} [~|])",
        "This is a regression formula, as in brms or lme4. A spec names the distribution and every coefficient.",
        f"Write {_REGRESSION}.",
    ),
    Habit(
        "r-code",
        r"(ulam|quap|alist) \(",
        "A spec holds one model, with its lines written out inside the `alist`.",
        "Paste one `alist(y ~ ..., ...)`, with or without the `ulam(...)` or `quap(...)` round it.",
    ),
)

# These are looked for only in a statement that doesn't parse.
LIKELY = (
    Habit(
        "stan-habit",
        r"^(?:functions|(?:transformed )?(?:data|parameters)|generated quantities)(?: \{|$)",
        "This is a block of a Stan program. A spec has no blocks.",
        "Keep only the `~` lines and the definitions: what is in the data is data, and the rest are parameters.",
    ),
    Habit(
        "bugs-habit",
        r"^model(?: \{|$)",
        "A spec needs no `model {{ ... }}` round it, as BUGS, JAGS and Stan do.",
        f"Remove this and its closing brace. {_PRECISION}.",
    ),
    Habit(
        "bugs-habit",
        rf"^for (?:\( )?{_NAME} in",
        "A spec has no loops: each line applies to every row.",
        "Remove the loop and its braces. Write `y ~ Normal(mu, sigma)` for rows, and `a[group] ~ ...` for groups.",
    ),
    Habit(
        "stan-habit",
        r"^target \+ =",
        "`target +=` is Stan's way to add to the log density.",
        "Write `y ~ Normal(mu, sigma)`, or `y ~ custom(...)` for a log density of your own.",
    ),
    Habit(
        "stan-habit",
        rf"^{_STAN_TYPES}(?: <(?= (?:lower|upper|offset|multiplier) =)|(?: \[ [^\]]{{1,80}} \])? {_NAME})",
        "This is a Stan declaration. Data and parameters need none here.",
        "Remove the type. A prior makes a parameter and sets its range, as in `sigma ~ Exponential(1)`, "
        "and `vector[3]: v ~ ...` gives one a shape.",
    ),
    Habit(
        "r-code",
        r"^(library|require|data|precis|summary|plot|print|set\.seed|source) \((?!.{0,200}[~=]$)",
        "`{0}(...)` is R code, and a spec holds only the model's own lines.",
        "Remove this line.",
    ),
    Habit(
        "r-code",
        rf"({_NAME}) \$ ({_NAME})",
        "A column is named by itself, without `{0}$`.",
        "Write `{1}`.",
    ),
    Habit("python-habit", r"(?<!^)and", "`and` is written as a sign.", "Write `&`, as in `x > 0 & x < 1`."),
    Habit("python-habit", r"(?<!^)or", "`or` is written as a sign.", "Write `|`, as in `x < 0 | x > 1`."),
    Habit("python-habit", r"not(?= [\w(])", "`not` is written as a sign.", "Write `!`, as in `!(x > 0)`."),
    Habit(
        "if-else",
        r"if(?= [\w(!])|^else",
        "A spec has no `if` and `else`.",
        "Write `ifelse(x > 0, a, b)` to choose a value, or `y | x > 0 ~ ...` to choose rows.",
    ),
    Habit(
        "python-habit",
        rf"^def {_NAME}|^return|lambda {_NAME} :",
        "A spec can't define a function.",
        "Write the expression where it is used, or name it, as in `mu = a + b * x`.",
    ),
    Habit(
        "update",
        r"([-+*/]) =",
        "`{0}=` would change a value, and each name has one definition.",
        "Write the whole of it at once, as in `mu = a {0} b`.",
    ),
    Habit("reversed-sign", r"= ([<>])", "These two signs are the wrong way round.", "Write `{0}=`."),
    Habit("reversed-sign", r"< >|= !", "This is not how “is not equal to” is written.", "Write `!=`."),
    Habit("reversed-sign", r"- >", "The name goes on the left of a definition.", "Write it as in `mu = a + b * x`."),
    Habit("r-code", "%in%", "There is no `%in%`.", 'Compare with each value, as in `g == "a" | g == "b"`.'),
    Habit(
        "formula-habit",
        rf"(?<=[+~] )({_NAME}) : ({_NAME})",
        "`{0}:{1}` is how a regression formula writes an interaction.",
        "Multiply them and give the product a coefficient, as in `b * {0} * {1}`.",
    ),
)


def find_habit(tokens: Sequence[Token], habits: Iterable[Habit]) -> Problem | None:
    """The first of `habits` that the statement shows."""
    words = list(map(_word, tokens))
    text = " ".join(words)
    for habit in habits:
        if found := re.search(rf"(?<![^ ])(?:{habit.pattern})(?![^ ])", text):
            starts = list(accumulate((len(word) + 1 for word in words), initial=0))
            first, last = (tokens[bisect_right(starts, at) - 1] for at in (found.start(), found.end() - 1))
            message, fix = (part.format(*found.groups()) for part in (habit.message, habit.fix))
            return Problem(habit.code, message, cover(first, last), fix)
    return None


def _word(token: Token) -> str:
    """Quoted text never shows a habit."""
    if token.type in ("STRING", "UNCLOSED", "FOREIGN") or token.style == "quoted":
        return '""'
    return token.value if token.type in ("NAME", "NUMBER", "STRAY") else token.type
