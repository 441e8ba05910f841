"""Putting off an import that another library makes and never uses here.

nutpie imports ArviZ, and Matplotlib with it, only to convert its trace, which the engine reads for itself.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__path__", "__version__"):
            raise AttributeError(attribute)  # `inspect` asks this of every module
        self.withdraw()
        return getattr(import_module(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


@contextmanager
def deferred(name: str) -> Iterator[None]:
    """Within the block, `import name` gives a module that loads the real one when it is first used."""
    placeholder = _Deferred(name)
    sys.modules.setdefault(name, placeholder)
    try:
        yield
    finally:
        placeholder.withdraw()
