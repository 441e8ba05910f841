"""A mode at a corner of the density, where the curvature says nothing of the posterior's width."""

from types import SimpleNamespace

import numpy as np

from modelspec.inference.nuts.planning.near_normal import widened_at_corners


def test_only_the_step_at_a_corner_is_widened():
    def laplace_and_normal(points):
        return -abs(points[:, 0]) / 3 - points[:, 1] ** 2 / 8, None

    density, peak = (
        SimpleNamespace(values_and_gradients=laplace_and_normal),
        SimpleNamespace(point=np.zeros(2), value=0),
    )
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    np.testing.assert_allclose(widened_at_corners(density, peak, np.diag([1e-4, 2]) @ turn), np.diag([3, 2]) @ turn)
