"""The report's page, and the notebook views that share its parts."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from modelspec import ir
from modelspec.display import contents
from modelspec.display.characters import visible
from modelspec.display.mathml import equations
from modelspec.display.sections import sections
from modelspec.display.subject import Subject
from modelspec.messages import Finding
from modelspec.results.atomic_write import replacing, require_writable
from modelspec.syntax import tree

MOST_ROWS_ON_PAGE = 200


def model_view(spec: tree.Spec, model: ir.Model | None) -> str:
    return _render("view.html", equations=equations(spec), roles=contents.roles(model) if model else {})


def report_view(findings: Sequence[Finding], subject: Subject) -> str:
    return _render("view.html", **_verdicts(findings, subject))


def fit_view(findings: Sequence[Finding], subject: Subject) -> str:
    shown = _verdicts(findings, subject) | _summary(subject, contents.MOST_ROWS)
    return _render("view.html", equations=equations(subject.model.spec), **shown)


def revisions_view(heading: str, kept: Sequence[object], dropped: Sequence[str], unanswered: str) -> str:
    return _render("revisions.html", heading=heading, kept=kept, dropped=dropped, unanswered=unanswered)


def write_page(
    path: str | os.PathLike[str], findings: Sequence[Finding], subject: Subject, ci_prob: float, ci_kind: str
) -> None:
    from modelspec.display.gallery import gallery

    require_writable(path)
    model, verdicts = subject.model, _verdicts(findings, subject)
    pictures = gallery(findings, subject, ci_prob)
    page = _render(
        "page.html",
        **verdicts,
        **_summary(subject, MOST_ROWS_ON_PAGE, ci_prob, ci_kind),
        outcomes=[column for outcome in model.outcomes for column in outcome.columns],
        equations=equations(model.spec),
        roles=contents.roles(model),
        source=visible("\n".join(model.spec.source.expandtabs(4).splitlines()), lines=True),
        pictures=pictures,
        seed=subject.seed,
        version=version("modelspec-pymc"),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _verdicts(findings: Sequence[Finding], subject: Subject) -> dict[str, Any]:
    verdicts = contents.what_was_done(subject.posterior, findings)[1] if subject.posterior else findings
    shown, folded = contents.shown_and_folded(verdicts)
    heading = {"title": subject.title, "overall": contents.overall(findings)}
    return heading | {"verdicts": shown, "folded": folded, "digest": contents.digest(folded)}


def _summary(subject: Subject, most_rows: int, ci_prob: float = 0.89, ci_kind: str = "eti") -> dict[str, Any]:
    if (posterior := subject.posterior) is None:
        return {}
    from modelspec.results.summary import summarise

    summary = summarise(posterior, None, ci_prob, ci_kind, for_display=True)
    done, footnotes = contents.footnotes_apart(contents.what_was_done(posterior, ())[0])
    return {
        "sections": sections(posterior, summary, most_rows),
        "method": contents.method_line(posterior),
        "done": done,
        "footnotes": footnotes,
    }


def _render(template: str, **parts: Any) -> str:
    return _environment().get_template(template).render(parts)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("modelspec.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(visible=visible, wording=contents.wording, sentence=_sentence)
    return environment


def _sentence(message: str) -> Markup:
    """What a message has in back-quotes is set as code."""
    parts = visible(message).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape("`".join(parts))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))
