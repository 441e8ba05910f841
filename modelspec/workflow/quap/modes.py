"""Which of a posterior's modes to approximate."""

import numpy as np

from modelspec import ir
from modelspec.engine.density import Density
from modelspec.engine.mode import Mode, find_modes
from modelspec.messages import Finding
from modelspec.workflow.posterior import generator
from modelspec.workflow.quap.cautions import group_scales

RESTARTS = 6
LEVEL = 1e-3  # a fall in log density that counts as none
SHRUNK = -3.0  # the log of a scale
RIVAL = 0.05  # another mode's probability, against that of the chosen one
APART = 3.0  # sds


def chosen_mode(model: ir.Model, density: Density, seed: int) -> tuple[Mode, list[Finding]]:
    """The highest. In a mixture the most probable, since a component on a few close values is high but holds little.

    A mixture has lesser peaks to get stuck on, and any search that ends badly may have started badly.
    """
    modes = find_modes(density, seed)
    mixes = any(isinstance(case.distribution, ir.Mixture | ir.Custom) for one in model.outcomes for case in one.cases)
    if mixes or not (modes[0].sound or group_scales(model)):
        for other in generator(seed, "quap starts").integers(2**32, size=RESTARTS):
            modes += find_modes(density, int(other))
    masses = _log_masses(density, [mode for mode in modes if mode.sound])
    if mixes and masses:
        unsound = [mode for mode in modes if not (mode.sound or _is_spike(density, mode))]
        modes = [max(masses, key=masses.__getitem__), *unsound]
    best = max(modes, key=lambda mode: height(density, mode.point) + LEVEL * mode.sound)
    return best, [_several_modes()] if best.sound and _has_rival(best, masses) else []


def height(density: Density, point: np.ndarray) -> float:
    return float(density.value_and_gradient(point)[0])


def _log_masses(density: Density, modes: list[Mode]) -> dict[Mode, float]:
    """By Laplace's method, up to a constant."""
    if len(modes) < 2:
        return dict.fromkeys(modes, 0.0)
    with_jacobian = Density(density.model)
    return {mode: height(with_jacobian, mode.point) + np.linalg.slogdet(mode.factor)[1] for mode in modes}


def _is_spike(density: Density, mode: Mode) -> bool:
    """A component that shrinks onto one value gains density without end."""
    still_rising = density.value_and_gradient(mode.point)[1] < -0.5
    return bool(np.any(still_rising & (mode.point < SHRUNK)))


def _has_rival(best: Mode, masses: dict[Mode, float]) -> bool:
    weighty = [mode for mode, mass in masses.items() if mass > masses[best] + np.log(RIVAL)]
    return any(np.linalg.norm(np.linalg.solve(best.factor, mode.point - best.point)) > APART for mode in weighty)


def _several_modes() -> Finding:
    message = (
        "The posterior has another mode that holds a real share of it, and these figures describe only one. "
        "Choose priors that keep to one mode."
    )
    return Finding("quap-several-modes", "warning", message)
