"""No word is reserved, so these passes mark the tokens that their place gives a special meaning."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from modelspec.syntax.tokens import BINDERS, CLOSER, OPERAND_ENDS, Token, cover, type_at, with_depths

DENSITY_ENDINGS = ("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_lcdf", "_lccdf", "_cdf")

# Both words are listed, since `beta-exp(x)` is a subtraction.
HYPHENATED = re.compile(
    r"(?:log|half|skew|truncated|multi|multivariate|mv|exp-mod)-(?:n|norm|normal|gaussian|cauchy|flat|t|student)(?:-t)?"
    r"|students?-t|chi-(?:sq|squared?)|ex-gaussian|von-mises|lkj-corr(?:-cholesky)?|double-exponential"
    r"|(?:beta|neg|negative)-bin(?:om|omial)?|gamma-poisson|inv(?:erse)?-gamma|ordered-(?:logit|logistic|probit)"
    r"|(?:zero-inflated|zi|hurdle)-(?:poisson|binomial|gamma|log-?normal|neg(?:ative)?-?binomial|gamma-?poisson)",
    re.IGNORECASE,
)
_MOST_WORDS = 4


def join_hyphenated(tokens: Sequence[Token]) -> Iterator[Token]:
    """`log-Normal(` as one name."""
    position = 0
    while position < len(tokens):
        words = _hyphenated_at(tokens, position)
        if words:
            yield Token("NAME", "".join(word.value for word in words), cover(words[0], words[-1]))
        else:
            yield tokens[position]
        position += len(words) or 1


def _hyphenated_at(tokens: Sequence[Token], start: int) -> Sequence[Token]:
    end = start + 1
    while end - start < 2 * _MOST_WORDS and type_at(tokens, end) == "-" and type_at(tokens, end + 1) == "NAME":
        if not (tokens[end - 1].touches(tokens[end]) and tokens[end].touches(tokens[end + 1])):
            return ()
        end += 2
    words = tokens[start:end]
    is_call = len(words) > 1 and words[0].type == "NAME" and type_at(tokens, end) == "("
    return words if is_call and HYPHENATED.fullmatch("".join(word.value for word in words)) else ()


def is_expectation(tokens: Sequence[Token]) -> bool:
    if not tokens[0].is_word("expect"):
        return False
    is_bound = any(token.type in BINDERS and not depth for depth, token in with_depths(tokens))
    return not is_bound or type_at(tokens, 1) in ("NAME", "NUMBER", "BAR", "-", "!")


def mark_statement(tokens: list[Token]) -> list[Token]:
    """Marks `expect`, the `T` of a truncation, and ulam's `!Y`."""
    marked = list(tokens)
    if is_expectation(tokens):
        marked[0] = replace(tokens[0], type="EXPECT")
    after_tilde = in_custom = False
    for position, (depth, token) in enumerate(with_depths(tokens[:-1])):
        following = tokens[position + 1]
        after_tilde = after_tilde or token.type == "~"
        in_custom = in_custom or (token.type == "~" and following.value.lower() in ("custom", "dcustom"))
        if after_tilde and not depth and token.is_word("T") and following.type == "[":
            if tokens[position - 1].type in OPERAND_ENDS | {"?"}:
                marked[position] = replace(token, type="TRUNCATE")
        elif in_custom and token.type == "!" and following.is_word("Y") and type_at(tokens, position + 2) != "(":
            marked[position] = replace(token, type="OUTCOME", value="!")
    return marked


def mark_density_bars(tokens: Sequence[Token]) -> Iterator[Token]:
    """Marks the `|` after the first argument of `normal_lpdf(y | mu, s)`. Any other is "or"."""
    awaits_bar = [False]
    for position, token in enumerate(tokens):
        if token.type in CLOSER:
            is_call = token.type == "(" and type_at(tokens, position - 1) == "NAME"
            awaits_bar.append(is_call and tokens[position - 1].value.endswith(DENSITY_ENDINGS))
        elif token.type in CLOSER.values():
            awaits_bar.pop()
        elif awaits_bar[-1] and token.type in (",", "|", "="):
            awaits_bar[-1] = False
            token = replace(token, type="GIVEN") if token.type == "|" else token
        yield token
