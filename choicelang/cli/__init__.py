"""Thin commands over the Python interface. Each imports it only when it runs, so that help is instant."""

import os
import sys
import warnings
from importlib import import_module

import click

from choicelang.cli.deferred_imports import defer_import
from choicelang.cli.garbage import exit_without_teardown
from choicelang.cli.streams import exit_status, tolerant
from choicelang.dsl.diagnostics import ChoiceError, ChoiceWarning
from choicelang.files import own_ledger
from choicelang.runtime.execution.memory import collect_less_garbage, keep_freed_memory

COMMANDS = (
    "fit",
    "check",
    "explain",
    "compare",
    "report",
    "table",
    "plot",
    "classes",
    "search",
    "people",
    "predict",
    "calibrate",
    "export",
    "conjoint",
    "bootstrap",
    "design",
    "simulate",
    "study",
    "examples",
    "reproduce",
    "format",
    "lsp",
)  # each is the function `command` of the module with that name


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        from choicelang.report.terminal import printable

        try:
            with own_ledger(), warnings.catch_warnings(action="always", category=ChoiceWarning):
                warnings.showwarning = lambda message, *_, **__: click.echo(printable(str(message)), err=True)
                return super().invoke(ctx)
        except ChoiceError as mistake:
            click.echo(printable(str(mistake)), err=True)
            ctx.exit(1)
        except MemoryError:
            click.echo("error: out of memory; try fewer draws, parameters or rows", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="choicelang")
def choice() -> None:
    """Fit and use discrete choice models written as .choice files."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on the cores that kernels need
    sys.stdout, output = tolerant(sys.stdout)
    sys.stderr, _ = tolerant(sys.stderr)
    collect_less_garbage()
    keep_freed_memory()
    defer_import("importlib", "metadata")  # polars imports it, and it the `email` package
    with exit_without_teardown():
        try:
            choice()
        except SystemExit as end:
            lost = exit_status(output)
            raise SystemExit(end.code or lost) from None
