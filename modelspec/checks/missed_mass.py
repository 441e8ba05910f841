"""The verdict on mass that the draws don't show: in another mode, or without end along a flat prior."""

import math
from collections.abc import Iterator

from modelspec.inference.posterior import MOST_MISSED, MissedMass
from modelspec.messages import Finding, listing


def check_missed_mass(missed: MissedMass) -> Iterator[Finding]:
    if math.isnan(missed.share):
        yield _missed_mode("they are too many or too irregular to weigh")
    elif missed.share > MOST_MISSED:
        yield _missed_mode(f"the chains missed about {missed.share:.0%} of it")
    if missed.endless:
        elements = listing([f"`{element}`" for element in missed.endless], 4)
        message = (
            f"There is no posterior, so the figures mean nothing: the data don't stop {elements} from running off "
            "without limit, and nor does a flat prior. Use a proper prior, such as a Normal or Exponential."
        )
        yield Finding("posterior-improper", "fail", message, next(iter(missed.endless.values())))


def _missed_mode(what: str) -> Finding:
    message = (
        f"The posterior has separate modes, and {what}, so the draws can't be trusted. "
        "Choose priors that keep to one mode, or fit each alternative as a model of its own."
    )
    return Finding("sampler-missed-mode", "fail", message)
