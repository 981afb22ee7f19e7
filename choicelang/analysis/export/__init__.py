"""A fit in the files of another program."""

from pathlib import Path

from choicelang.analysis.export.activitysim import activitysim_files
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import error
from choicelang.files import refuse_input
from choicelang.runtime.data.writing import writing


def write_export(fitted: Fitted, folder: Path, program: str, name: str) -> list[Path]:
    """Write the files in a folder, which is made if need be. A refusal leaves none."""
    if program != "activitysim":
        raise error("cannot-export", None, f"there is no export to `{program}`", "choose `activitysim`")
    if Path(name).name != name:
        raise error("cannot-export", None, f"the name `{name}` holds a folder", "give the folder apart")
    files = {folder / file: text for file, text in activitysim_files(fitted, name).items()}
    for path in files:
        refuse_input(path, "the export")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as failure:
        raise error("unwritable-file", None, f"cannot make the folder `{folder}`: {failure.strerror}") from None
    for path, text in files.items():
        with writing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return list(files)
