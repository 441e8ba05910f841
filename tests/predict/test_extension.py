"""What new rows and labels get, by how each variable extends."""

import numpy as np
import pytest

from modelspec.inference.methods import EXACT
from modelspec.inference.posterior import Posterior
from modelspec.messages import DataError, SpecError
from modelspec.predict import draws_on_rows, predict
from modelspec.tables import as_table
from tests.models import model_of

DATA = {"y": [1.0, 2.0, 4.0, 3.0], "x": [1.0, 2.0, 3.0, 4.0], "g": list("aabb")}
NEW = {"x": [10.0, 20.0], "g": ["a", "z"]}


def with_ones(text):
    """A posterior in which every parameter is 1."""
    model = model_of(text, DATA)
    values = {parameter.name: np.ones((1, 2000, *model.shape(parameter.dims))) for parameter in model.parameters}
    return Posterior(model, EXACT, values, 1)


def test_each_choice_of_groups():
    posterior = with_ones("y ~ Normal(mu, 1); mu = a[g] + x; a[g] ~ Normal(3 * m, 2); m ~ Normal(0, 1)")

    def effects(table, **options):
        return draws_on_rows(posterior, ["mu"], as_table(table), **options).get(["mu"])["mu"] - NEW["x"]

    assert effects({**NEW, "g": ["a", "b"]}) == pytest.approx(1)
    assert effects({"x": NEW["x"]}, groups="typical") == pytest.approx(3)
    assert effects({**NEW, "g": ["a", "b"]}, groups="typical", kept=["g"]) == pytest.approx(1)
    drawn = effects({"x": NEW["x"]}, groups="new")
    assert drawn.mean(axis=0) == pytest.approx(3, abs=0.25)
    assert drawn.std(axis=0) == pytest.approx(2, abs=0.17)


@pytest.mark.parametrize(("prior", "source"), [("Normal(0, 1)", "the prior"), ("Normal(0, s)", "the fitted hierarchy")])
def test_a_note_says_where_a_new_label_is_drawn_from(prior, source):
    posterior = with_ones(f"y ~ Normal(a[g] + x, s); a[g] ~ {prior}; s ~ Exp(1)")
    assert f"drawn from {source}." in str(predict(posterior, as_table(NEW), new_groups=True))


@pytest.mark.parametrize(
    ("lines", "error", "words"),
    [
        ("y ~ Normal(a[g] - mean(a), 1); a[g] ~ Normal(0, 1)", DataError, "new label z"),
        ("y ~ Normal(a * cumsum(x), 1); a ~ Normal(0, 1)", DataError, "ties the rows of `y`"),
        ("y ~ Normal(m, 1); m = a * x; change = m - m[1]; a ~ Normal(0, 1)", DataError, "ties the rows"),
        ("y ~ Normal(a[g], 1); ordered[g]: a ~ Normal(0, 1)", SpecError, "no place in the order"),
    ],
)
def test_what_depends_on_the_fitted_values_is_refused(lines, error, words):
    posterior = with_ones(lines)
    with pytest.raises(error, match=words):
        predict(posterior, as_table(NEW), new_groups=True)
    assert len(predict(posterior, as_table(DATA)).summary()) == 4
