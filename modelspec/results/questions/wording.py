"""What an estimate and a probability both say of themselves."""

import math
from collections.abc import Mapping

from modelspec.inference.posterior import Posterior
from modelspec.results.questions.question import Question


def source(question: Question, analytic: bool) -> str:
    return "from the data alone" if question.is_settled else posterior_source(question.posterior, analytic)


def posterior_source(posterior: Posterior, analytic: bool) -> str:
    approximation = f"the {posterior.method.source}" if posterior.method.is_approximate else ""
    if analytic:
        return f"by {approximation}" if approximation else "exact"
    return f"from {math.prod(posterior.chains_and_draws):,} draws" + (approximation and f" of {approximation}")


def remarks(question: Question) -> list[str]:
    """The lines that go under an answer: the learnt values in it, its groups, and the columns that it passed over."""
    return [*learnt_remarks(question.learnt), *question.notes]


def learnt_remarks(learnt: Mapping[str, float]) -> list[str]:
    return [f"`{text}` is {value:.6g}, as learnt from the fitted data." for text, value in learnt.items()]
