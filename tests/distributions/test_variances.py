"""Each family's variance, against SciPy's."""

import numpy as np
import pytest

from modelspec.distributions import FAMILIES
from modelspec.simulate.frozen import FrozenFamily
from tests.distributions.examples import UNIVARIATE


@pytest.mark.parametrize(
    "name", [name for name in UNIVARIATE if not FAMILIES[name].circular and FAMILIES[name].categories is None]
)
def test_the_variance(name):
    arguments, reference = UNIVARIATE[name]
    with np.errstate(all="ignore"):
        found = FrozenFamily(FAMILIES[name], [np.array([value], float) for value in arguments]).variance()
    if np.isfinite(expected := reference.var()):
        by_quadrature = FAMILIES[name].numerics.variance is None
        np.testing.assert_allclose(found, expected, rtol=1e-3 if by_quadrature else 1e-6)
    else:
        assert not np.isfinite(found)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("MvNormal", ([1, 2], [[2, 0], [1, 3]])),
        ("MvStudentT", (12, [1, 2], [[2, 0], [1, 3]])),
        ("Multinomial", (7, [0.2, 0.8])),
        ("Dirichlet", ([1, 2],)),
    ],
)
def test_the_variances_of_a_vector_are_those_of_its_draws(name, arguments):
    frozen = FrozenFamily(FAMILIES[name], [np.array([value], float) for value in arguments])
    draws = frozen.draw(np.random.default_rng(0), (100_000, 2))
    np.testing.assert_allclose(frozen.variance()[0], draws.var(axis=0), rtol=0.03)  # over 5 standard errors
