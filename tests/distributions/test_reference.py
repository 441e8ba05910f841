from pathlib import Path

from modelspec.distributions.reference import page


def test_the_reference_page_is_current():
    """If not: python -m modelspec.distributions.reference > docs/reference/distributions.md"""
    assert (Path(__file__).parents[2] / "docs/reference/distributions.md").read_text(encoding="utf-8") == page()
