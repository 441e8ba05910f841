"""The report's page, in a browser, and the notebook views."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import sync_playwright

import modelspec as ms
from modelspec.display.mathml import equations
from modelspec.syntax import parse

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def opened(browser, path, width):
    """The page, once it has loaded with no complaint and no request for anything else."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())
    assert events == [path.as_uri()]
    return page


@pytest.mark.slow
def test_a_fits_page_works_offline_at_desktop_and_phone_width(browser, height, tmp_path):
    height.check().to_html(tmp_path / "fit.html")
    for width in (1280, 360):
        page = opened(browser, tmp_path / "fit.html", width)
        assert [one.split(":")[0] for one in page.locator("h2").all_inner_texts()] == [
            "Summary",
            "Verdicts",
            "Model",
            "Plots",
        ]
        assert f"{height.summary().loc['alpha', 'mean']:.2f}" in page.inner_text("table")
        assert page.locator("img").count() >= 5
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.querySelector('math') instanceof MathMLElement")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_names_and_labels_stay_text_on_the_page(browser, odd_names, tmp_path):
    odd_names.check().to_html(tmp_path / "odd.html")
    page = opened(browser, tmp_path / "odd.html", 360)
    assert page.inner_text("h1") == "Fit of <b>$cost$</b>"
    assert {"rate[<img src=x>]", "rate[{{ 7 * 7 }}]", "rate[身高]"} <= set(page.locator("tbody th").all_inner_texts())
    assert page.locator("img:not(figure img), i, math b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_failure_stands_beside_the_plot_that_bears_on_it(bad_prior, tmp_path):
    bad_prior.to_html(tmp_path / "prior.html")
    first = re.search("<figure.*?</figure>", (tmp_path / "prior.html").read_text(encoding="utf-8"), re.DOTALL)[0]
    assert 'id="prior_predictive"' in first
    assert 'class="ms-fail"' in first


def test_an_unwritable_page_is_a_plain_error(globe, tmp_path):
    with pytest.raises(ms.DataError, match="there is no folder"):
        globe.check().to_html(tmp_path / "missing" / "page.html")


def test_notebook_views_escape_names(odd_names):
    for shown in (odd_names, odd_names.model, odd_names.check()):
        assert "&lt;b&gt;$cost$&lt;/b&gt;" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()


@pytest.mark.parametrize(
    ("line", "reads"),
    [
        ("mu = alpha - (a - b) * -x", "μ=α−(a−b)⋅−x"),
        ("logit(p[i]) <- a[g[i]] + (b + 1)^2", "logit(pi)←ag[i]+(b+1)2"),
        ("y | g == 'a<b' ~ Normal(0, sd = sigma_y) T[0, ]", "y∣g=“a<b”∼Normal(0,sd=σy)T[0,]"),
        ("gq> vector[K]: v[g] ~ Gamma(?, 1, 2)", "gq>vector[K]:vg∼Gamma(?,1,2)"),
        ("y ~ custom(normal_lpdf(y | m[1:2], 1))", "y∼custom(normal_lpdf(y∣m1:2,1))"),
        ("expect 0 < y <= 9 & !z", "expect0<y≤9∧¬z"),
    ],
)
def test_mathml_is_well_formed_and_reads_as_the_line(line, reads):
    (equation,) = equations(parse(line))
    parts = [ElementTree.fromstring(part) for part in (equation.left, *equation.right)]
    assert "".join(text for part in parts for text in part.itertext()) == reads
    assert all(len(node) == 2 for part in parts for node in part.iter() if node.tag in ("msub", "msup"))


@pytest.mark.slow
def test_the_notebook_runs_and_shows_each_plot_once():
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    for cell in cells:
        images = [output for output in cell.outputs if "image/png" in output.get("data", {})]
        assert len(images) == cell.source.count(".plot(")
    assert any("<math>" in output.get("data", {}).get("text/html", "") for cell in cells for output in cell.outputs)
