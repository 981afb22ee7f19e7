"""A small language and a fast compiler for discrete choice models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from choicelang.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The interface loads on first use, so that `choice --help` does not wait for it."""
    if name.startswith("_") and name != "__all__" or name in ("api", "files"):
        raise AttributeError(name)
    return getattr(import_module("choicelang.api"), name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext choicelang` adds the `%%choice` cell magic."""
    shell.register_magics(import_module("choicelang.api.magic").ChoiceMagics)
