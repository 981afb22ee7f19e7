"""The VS Code extension. All but the first test need `npm install` in its folder."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from choicelang.dsl.diagnostics import Source
from choicelang.dsl.grammar import literal_terminals
from choicelang.dsl.lines import RESERVED
from choicelang.dsl.parser import parse_partial, read_source, tokenize, with_keywords

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "editors" / "vscode"
needs_node = pytest.mark.skipif(
    not (shutil.which("npm") and (EXTENSION / "node_modules").is_dir()), reason="needs the extension's packages"
)
KEYWORDS = sorted(word for word in literal_terminals() if word.isidentifier())
KEYWORDS_AS_NAMES = """
param @, b = @ between -inf and @ per @ effects base @ fixed  # @ "
let @ = if @ not in ["@ #", 1..2] then @ * .5e-3 else `@ @` +
  @
weight @
stack @ to b = 1..2 into @ by @
choice @ counts ~ logit when @ {
  alternatives @ = @, 4wd
  outside @ (total = @)
  utility @ = @_{alt} + @.2 + {class}
  nest @ = @ share @
}
choice y { scale = @ }
state @ against @ {
  @ = @
}
"""


def test_the_grammar_has_the_keywords_of_the_language():
    grammar = (EXTENSION / "syntaxes" / "choice.tmLanguage.json").read_text(encoding="utf-8")
    assert {word for group in re.findall(r"\(([a-z|]+)\)", grammar) for word in group.split("|")} == {*KEYWORDS} - {
        "inf"
    }


def scoped(texts):
    command = ["node", EXTENSION / "test" / "tokenize.js"]
    return json.loads(subprocess.run(command, input=json.dumps(texts).encode(), capture_output=True, check=True).stdout)


@needs_node
def test_the_tokenizer_colours_what_the_parser_reads():
    texts = [read_source(path).text for path in ROOT.glob("specs/**/*.choice")]
    texts += [KEYWORDS_AS_NAMES.replace("@", word) for word in KEYWORDS if word not in RESERVED]
    texts = [text for text in texts if not parse_partial(Source(text)).errors]
    assert len(texts) > 120
    for text, pairs in zip(texts, scoped(texts), strict=True):
        lines, comments = tokenize(text)
        tokens = [token for line in with_keywords(lines) for token in line]
        expected = {
            ("keyword.control", "keyword.other", "constant.language"): [
                one for one in tokens if one.type != "NAME" and one in KEYWORDS
            ],
            "constant.numeric": [one for one in tokens if one.type == "NUMBER"],
            "string": [one for one in tokens if one.type == "TEXT"],
            "comment": comments,
        }
        for scopes, wanted in expected.items():
            assert [piece for piece, scope in pairs if scope.startswith(scopes)] == wanted, text


@needs_node
def test_placeholders_and_calls_stand_out_and_an_open_quote_ends_with_its_line():
    (pairs,) = scoped(['data "a\nrandom b ~ -normal(log(x_{alt}), 1'])
    scopes = dict(pairs)
    assert [scopes[piece] for piece in ("random", "normal", "log", "{alt}")] == [
        f"{scope}.choice" for scope in ("keyword.control", "support.class", "entity.name.function", "variable.language")
    ]


@needs_node
def test_it_packages_with_all_that_it_loads(tmp_path):
    package = tmp_path / "choicelang.vsix"
    subprocess.run([shutil.which("npm"), "run", "package", "--", "--out", package], cwd=EXTENSION, check=True)
    with zipfile.ZipFile(package) as archive:
        archive.extractall(tmp_path)
    folder = tmp_path / "extension"
    manifest = json.loads((folder / "package.json").read_text(encoding="utf-8"))
    contributions = manifest["contributes"]
    named = [manifest["main"], contributions["grammars"][0]["path"], contributions["languages"][0]["configuration"]]
    assert all((folder / name).is_file() for name in named)
    # A stand-in for the module that only VS Code has, of which each export is a class.
    (folder / "node_modules" / "vscode.js").write_text(
        "module.exports = new Proxy({}, { get: (_, name) => (name === '__esModule' ? true : class {}) });"
    )
    loaded = subprocess.run(["node", "-p", "Object.keys(require('.')).join()"], cwd=folder, capture_output=True)
    assert loaded.stdout.strip() == b"activate,deactivate", loaded.stderr
