"""For every spec in the gallery, an average is the mean of the rows' predictions."""

import numpy as np
import pytest

import modelspec as ms
from tests.gallery import FITTABLE, fit_of

QUICK = ("correlated_slopes", "mediation", "shootings")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in FITTABLE]
)
def test_the_gallery(name):
    fit = fit_of(name)
    model, average = fit.posterior.model, fit.average()
    means = fit.predict().summary().filter(regex="_mean$")
    means = means.filter(regex=r"^P\(") if average.text.startswith("average probability of") else means
    np.testing.assert_allclose(np.sort(np.ravel(average.mean)), np.sort(means.mean()), rtol=1e-7, atol=1e-12)
    if model.row_axis(model.outcomes[0].dims):
        assert np.all((fit.r2().draws >= 0) & (fit.r2().draws <= 1))
    else:
        with pytest.raises(ms.SpecError, match="several rows"):
            fit.r2()
