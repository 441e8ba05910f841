"""Results as strict JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from modelspec.messages import Finding, none_fails

if TYPE_CHECKING:
    from modelspec.api.estimate import Estimate
    from modelspec.api.revisions import Revisions
    from modelspec.evaluate.revision import Revision
    from modelspec.results.questions import Probability


def as_json(record: object) -> str:
    return json.dumps(_plain(record), indent=2, allow_nan=False)


def verdicts(findings: Sequence[Finding]) -> dict[str, object]:
    return {"ok": none_fails(findings), "findings": [asdict(one) for one in findings]}


def revisions(found: "Revisions") -> dict[str, object]:
    """`revisions` are the changes that help, best first."""
    return {"revisions": list(map(_revision, found)), "dropped_revisions": list(map(_revision, found.dropped))}


def _revision(revision: "Revision") -> dict[str, object]:
    names = ("spec", "diff", "cleared", "gain", "own_gain", "se", "note", "trouble")
    record = {name: getattr(revision, name) for name in names}
    new_findings = [asdict(finding) for finding in revision.new_findings]
    return {"code": revision.finding.code, "line": revision.finding.line, **record, "new_findings": new_findings}


def probability(found: "Probability") -> dict[str, object]:
    return {name: getattr(found, name) for name in ("value", "odds", "mcse", "prior", "bayes_factor", "notes")}


def estimate(found: "Estimate", ci_prob: float) -> dict[str, object]:
    figures = {name: getattr(found, name) for name in ("mean", "median", "mode", "sd", "mcse")}
    return figures | {"ci_prob": ci_prob, "eti": found.eti(ci_prob), "hpd": found.hpd(ci_prob), "notes": found.notes}


def _plain(value: Any) -> object:
    """JSON has no NaN or infinity, so they become null. A pandas Series becomes an object."""
    if isinstance(value, Mapping) or hasattr(value, "iloc"):
        return {_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    number = value.item() if hasattr(value, "dtype") else value
    return None if isinstance(number, float) and not math.isfinite(number) else number


def _key(key: object) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
