"""Finding the rules and families, so that a new one is one new file."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def discover(package: str, attribute: str) -> dict[str, Any]:
    """By name, what the modules of a package list under `attribute`."""
    modules = (import_module(f"{package}.{found.name}") for found in iter_modules(import_module(package).__path__))
    return {entry.name: entry for module in modules for entry in getattr(module, attribute, ())}
