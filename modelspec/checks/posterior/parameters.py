"""Running the checks of the posterior against the priors."""

from dataclasses import replace

from modelspec.checks.posterior.conflict import at_a_bound, conflicts, in_the_tail, sensitivity
from modelspec.checks.posterior.hierarchies import outlying_groups
from modelspec.checks.posterior.identification import confounded, overfitted, uninformed
from modelspec.checks.posterior.prior_and_posterior import linked_beliefs, priors_and_posteriors
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import Finding, listing

MOST_ALIKE = 3


def parameter_findings(roles: ParameterRoles, pooled: Pooled, observations: int) -> list[Finding]:
    """At most one finding for each prior."""
    updates = [*priors_and_posteriors(roles, pooled)]
    if too_many := overfitted(updates, roles, observations):  # all else would follow from that
        return [too_many]
    independent, updates = updates, [*updates, *linked_beliefs(roles.model, pooled)]
    elements = sum(update.values.shape[1] for update in updates)
    bounded = {update.name: [*at_a_bound(update, roles)] for update in updates}
    is_pressed = {name for name, found in bounded.items() if any(finding.severity == "warning" for finding in found)}
    findings, told = conflicts([update for update in updates if update.name not in is_pressed], roles, pooled, elements)
    on_ridge: set[str] = set()
    for finding, involved in confounded(independent, roles, pooled):  # a prior that correlates effects is no ridge
        if finding.severity == "warning" or not involved & told:
            findings.append(finding)
        on_ridge |= involved
    for update in (update for update in updates if update.name not in told):
        found = [*bounded[update.name], *in_the_tail(update)]
        if not found and update.name not in on_ridge:
            found = [*uninformed(update, roles, observations)] or [*sensitivity(update, updates)]
        findings += sorted(found, key=lambda finding: finding.severity != "warning")[:1]
    findings += outlying_groups(roles.model, pooled)
    if any(update.distribution for update in updates) and not findings:
        message = "The priors and the data agree, and no estimate leans heavily on a prior."
        return [Finding("posterior-priors", "pass", message)]
    return _abridged(findings)


def _abridged(findings: list[Finding]) -> list[Finding]:
    """A model with many priors can have the same thing wrong with each."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.code, finding.severity), []).append(finding)
    kept = []
    for group in alike.values():
        shown, more = group[:MOST_ALIKE], group[MOST_ALIKE:]
        if more:
            lines = listing(sorted({finding.line or 0 for finding in more}))
            ending = f"The same goes for {len(more):,} more (line {lines})."
            shown[-1] = replace(shown[-1], message=f"{shown[-1].message} {ending}")
        kept += shown
    return kept
