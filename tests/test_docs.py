"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from modelspec.syntax import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples_run(page, tmp_path, monkeypatch):
    for folder in ("examples", "models"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", pages_with("model"))
def test_specs_parse(page):
    assert all(parse(block).statements for block in blocks(page, "model"))


def test_links_resolve():
    prose = {page: re.sub(r"`[^`\n]+`", "code", page.read_text("utf-8")) for page in PAGES}  # `f[g](x)` is no link
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:\s]+)[#)]", prose[page])]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []
