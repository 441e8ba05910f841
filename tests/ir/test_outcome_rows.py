import numpy as np

from modelspec.ir.facts.likelihood_terms import likelihood_terms
from modelspec.ir.facts.outcome_rows import covered_rows, observed_rows
from tests.models import model_of


def test_each_line_has_the_rows_that_it_covers_and_that_hold_a_value():
    spec = "y | g == 1 ~ Normal(a, 1)\ny | g == 2 ~ Normal(a, 2)\na ~ Normal(0, 1)"
    model = model_of(spec, {"y": [1, np.nan, 3, 4, 5], "g": [1, 1, 2, 3, 1]})
    (outcome,) = model.outcomes
    assert covered_rows(model, outcome).tolist() == [True, True, True, False, True]
    assert observed_rows(model, outcome).tolist() == [True, False, True, False, True]
    assert [term.rows.index.tolist() for term in likelihood_terms(model, outcome)] == [[0, 4], [2]]


def test_the_observed_rows_of_a_joint_line_are_those_in_the_likelihood():
    spec = "c(x, y) ~ MvNormal(c(a, a), R, s)\na ~ Normal(0, 1)\nR ~ LKJCorr(2)\ns ~ Exponential(1)"
    model = model_of(spec, {"x": [1, np.nan, 2, np.nan, 3], "y": [2, 1, np.nan, np.nan, 1]})
    (outcome,) = model.outcomes
    in_a_term = np.any([term.mask for term in likelihood_terms(model, outcome)], axis=0)
    assert observed_rows(model, outcome).tolist() == in_a_term.tolist() == [True, True, True, False, True]
