"""Bayesian models as the textbook prints them. `import modelspec as ms`, then `ms.fit(spec, data)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelspec import process  # noqa: F401  (guards forks, from before the first late import)
from modelspec.messages import DataError, Finding, ModelspecError, SpecError

if TYPE_CHECKING:
    from modelspec.api import (
        Fit,
        Model,
        Report,
        calibrate,
        check,
        coefficients,
        compare,
        ensemble,
        fit,
        formula,
        load,
        plot_coefficients,
        plot_comparison,
        suggest,
    )

__version__ = "0.1.0"
__all__ = [
    "DataError", "Finding", "Fit", "Model", "ModelspecError", "Report", "SpecError",
    "calibrate", "check", "coefficients", "compare", "ensemble", "fit", "formula", "load",
    "plot_coefficients", "plot_comparison", "suggest",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """The interface, and NumPy with it, is imported on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'modelspec' has no attribute {name!r}")
    return getattr(import_module("modelspec.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
