"""The manual has one entry for each diagnostic code in the source, and no other."""

import ast
import re
from pathlib import Path

import choicelang

PACKAGE = Path(choicelang.__file__).parent
MANUAL = Path(__file__).parents[3] / "docs" / "diagnostics.md"


def codes_in_source():
    found = {}
    for path in (path for path in PACKAGE.rglob("*.py") if path.name != "diagnostics.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("error", "warning", "Diagnostic"):
                place = f"{path.relative_to(PACKAGE)}:{node.lineno}"
                assert isinstance(node.args[0], ast.Constant), f"the code at {place} must be a literal"
                found[node.args[0].value] = place
    return found


def test_the_manual_and_the_source_agree():
    entries = re.findall(r"^\| `([a-z-]+)` \| \S", MANUAL.read_text(encoding="utf-8"), re.MULTILINE)
    codes = codes_in_source()
    faults = [f"add an entry for `{code}`, from {place}" for code, place in codes.items() if code not in entries]
    faults += [f"remove the entry for `{code}`, which nothing reports" for code in entries if code not in codes]
    faults += [f"`{code}` has two entries" for code in set(entries) if entries.count(code) > 1]
    assert not faults, "in docs/diagnostics.md:\n" + "\n".join(faults)
