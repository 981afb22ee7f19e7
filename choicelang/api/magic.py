"""The `%%choice` cell magic of IPython and Jupyter."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring

from choicelang.api.model import Model
from choicelang.dsl.diagnostics import ChoiceError, Source, did_you_mean


@magics_class
class ChoiceMagics(Magics):
    @magic_arguments()
    @argument("frame", nargs="?", help="A variable that holds the data. By default, the model's own `data`.")
    @argument("-o", "--out", metavar="NAME", help="Keep the result in this variable.")
    @argument("--no-fit", action="store_true", help="Give the model itself, unfitted.")
    @argument("--option", action="append", default=[], metavar="NAME=VALUE", help="The value of an `option`.")
    @argument("--draws", type=int, metavar="N")
    @argument("--seed", type=int, metavar="N")
    @argument("--starts", type=int, metavar="N")
    @argument("--allow-unidentified", action="store_true", help="For teaching: fit anyway, without standard errors.")
    @cell_magic
    def choice(self, line: str, cell: str) -> Any:
        """Fit the model in this cell."""
        settings = vars(parse_argstring(self.choice, line))
        frame, out, no_fit = settings.pop("frame"), settings.pop("out"), settings.pop("no_fit")
        assert self.shell is not None
        variables = self.shell.user_ns
        if frame is not None and variables.get(frame) is None:
            raise UsageError(f"no variable `{frame}` holds data; {did_you_mean(frame, variables, 'define it first')}")
        if out is not None and not out.isidentifier():
            raise UsageError(f"`{out}` cannot be the name of a variable")
        pairs = [pair.strip("'\"").partition("=") for pair in settings.pop("option")]
        if wrong := [name for name, sign, _ in pairs if not sign]:
            raise UsageError(f"`{wrong[0]}` is not NAME=VALUE")
        try:
            model = Model(Source(cell, "<cell>", first_line=2), {name: value for name, _, value in pairs})
            result = model if no_fit else model.fit(variables.get(frame), **settings)
        except ChoiceError as mistake:
            # IPython shows this in place of a traceback, whose frames would all be ours. The cell still fails.
            mistake._render_traceback_ = str(mistake).splitlines  # type: ignore[attr-defined]
            raise
        if out is not None:
            variables[out] = result
        return result
