"""IR to a PyMC model, and to PyMC source.

Densities are written as IR, which NumPy can evaluate too. So PyMC is imported only when a name below is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modelspec.pymc_backend.driver import Lowered, lower
    from modelspec.pymc_backend.script import to_source

__all__ = ["Lowered", "lower", "to_source"]

_MODULES = {"Lowered": "driver", "lower": "driver", "to_source": "script"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
