"""What an estimate and a probability both say of themselves."""

import math

from modelspec.results.questions.question import Question


def source(question: Question, analytic: bool) -> str:
    posterior = question.posterior
    approximation = f"the {posterior.method.source}" if posterior.method.is_approximate else ""
    if question.is_settled:
        return "from the data alone"
    if analytic:
        return f"by {approximation}" if approximation else "exact"
    return f"from {math.prod(posterior.chains_and_draws):,} draws" + (approximation and f" of {approximation}")


def remarks(question: Question) -> list[str]:
    """The lines that go under an answer: the learnt values in it, and the given columns that it passed over."""
    learnt = [f"`{text}` is {value:.6g}, as learnt from the fitted data." for text, value in question.learnt.items()]
    return [*learnt, *question.notes]
