"""Putting off an import that a library makes and a command seldom needs."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class DeferredModule(ModuleType):
    """Stands in for a module, and imports it when any of its names is read.

    The standard `LazyLoader` would not serve, since an `import` statement is enough to make it load.
    """

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), name)


def defer_import(package: str, module: str) -> None:
    """Let `import package.module` cost nothing until the module is used."""
    if (name := f"{package}.{module}") not in sys.modules:
        sys.modules[name] = DeferredModule(name)
        setattr(import_module(package), module, sys.modules[name])
