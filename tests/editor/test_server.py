"""The language server, through a real client. The data are simulated."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lsprotocol import types
from protocol_client import COMMAND, HANG, Editor
from pygls.exceptions import JsonRpcException

import choicelang

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

TRIPS = Path(__file__).parents[2] / "specs" / "data" / "trips.csv"
MODEL = """data "trips.csv"
param asc per alternative base car
param b_cost, b_time  # per minute
choice mode {
  alternatives car, bike, bus, rail
  available car = has_car
  utility = asc + b_cost * cost_{alt} + b_time * time_{alt}
}
"""


@pytest.fixture(scope="module")
def running():
    editor = Editor()
    yield editor
    editor.quit()


@pytest.fixture
def editor(running):
    yield running
    running.close_all()


@pytest.fixture
def path(tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    shutil.copy(TRIPS, folder)
    return folder / "model.choice"


def changed(old, new, text=MODEL):
    assert old in text
    return text.replace(old, new, 1)


def marked(editor, path, found):
    return [(one.code, editor.covered(editor.texts[path.as_uri()], one.range)) for one in found]


# Diagnostics and their fixes


def test_a_sound_model_has_no_mistakes_in_its_text_or_on_its_data(editor, path):
    editor.type(path, MODEL)
    assert [editor.next_diagnostics(path), editor.next_diagnostics(path)] == [[], []]


def test_mistakes_come_and_go_as_one_types(editor, path):
    editor.type(path, changed("b_time * time", "b_time time", changed("param b_cost", "parm b_cost")))
    found = editor.next_diagnostics(path)
    assert marked(editor, path, found) == [("unknown-statement", "parm"), ("missing-operator", "time_{alt}")]
    assert found[0].message.endswith("fix: did you mean `param`?")
    editor.type(path, MODEL)
    assert editor.next_diagnostics(path) == []


def test_all_unknown_names_are_marked_at_once_and_stay_marked(editor, path):
    editor.type(path, changed("has_car", "has_cra", changed("b_time * time", "b_tiem * tmie")))
    expected = {("unknown-name", name) for name in ("has_cra", "b_tiem", "tmie_{alt}")}
    assert set(marked(editor, path, editor.mistakes(path))) == expected
    assert sorted(marked(editor, path, editor.next_diagnostics(path))) == sorted(expected)


def test_a_warning_from_the_data_is_a_warning(editor, path):
    editor.type(path, changed("asc + ", 'asc + income * ({alt} == "bus") / 100 + '))
    (found,) = editor.mistakes(path)
    assert (found.code, found.severity) == ("no-coefficient", types.DiagnosticSeverity.Warning)


@pytest.mark.parametrize(
    ("old", "wrong", "title"),
    [
        ("param b_cost", "parm b_cost", "Change to `param`"),
        ("b_cost * cost", "b_cots * cost", "Change to `b_cost`"),
        ("* cost_{alt}", "* cots_{alt}", "Change to `cost_{alt}`"),
        ("* cost_{alt}", "* cost", "Change to `cost_{alt}`"),
        ("cost_{alt}", "cost_{alternative}", "Change to `{alt}`"),
        ("available car", "available carr", "Change to `car`"),
        ("trips.csv", "trip.csv", "Change to `trips.csv`"),
        ('"trips.csv"', "'trips.csv'", 'Change to `"trips.csv"`'),
        ('"trips.csv"', "“trips.csv”", "Use straight quotes"),
        ("b_cost * cost", "b_cost × cost", "Change to `*`"),
        ("b_cost * cost", "b_cost cost", "Multiply"),
        ("has_car", "has_car;", "Remove `;`"),
        (" base car", "", "Add `base car`"),
    ],
)
def test_a_fix_restores_the_model(editor, path, old, wrong, title):
    assert fixed(editor, path, changed(old, wrong), title) == MODEL


@pytest.mark.parametrize(
    ("old", "wrong", "title", "expected"),
    [
        ("}\n}", "}\n  utility car += b_income * income\n}", "Add `param b_income`", "minute\nparam b_income\n"),
        ("}\n}", "}\n  utility car += income\n}", "Write `b_income * income`", "+= b_income * income"),
        ("= has_car", "= (has_car  # why", "Add `)` at the end of the line", "(has_car)  # why"),
        ("choice", "let x <- 1\nchoice", "Change to `=`", "let x = 1"),
    ],
)
def test_a_fix_gives_a_model_that_passes(editor, path, old, wrong, title, expected):
    path.write_text(fixed(editor, path, changed(old, wrong), title), encoding="utf-8")
    assert expected in path.read_text(encoding="utf-8")
    assert choicelang.load(path).check().parameters


def fixed(editor, path, text, title):
    document = editor.type(path, text)["text_document"]
    (fault, *_) = editor.mistakes(path)
    request = types.CodeActionParams(document, fault.range, types.CodeActionContext([fault]))
    actions = {action.title: action for action in editor.ask("text_document_code_action", request)}
    assert title in actions, fault.message
    return editor.applied(text, actions[title].edit.changes[path.as_uri()])


def test_a_model_without_data_or_a_file_is_checked_as_far_as_it_goes(editor):
    editor.type("untitled:Untitled-1", changed('data "trips.csv"\n', "param b_cost\n"))
    assert [one.code for one in editor.next_diagnostics("untitled:Untitled-1")] == ["repeated"]
    cursor = editor.type("untitled:Untitled-1", changed('data "trips.csv"\n', "", changed("= asc", "= §asc")))
    assert editor.next_diagnostics("untitled:Untitled-1") == []
    assert "b_cost" in offered(editor, cursor)


def test_a_text_past_the_limit_is_refused(editor, path):
    cursor = editor.type(path, "let a = b§" + " " * 500_000)
    assert [one.code for one in editor.next_diagnostics(path)] == ["model-too-long"]
    assert offered(editor, cursor) == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_read(editor, path):
    os.mkfifo(path.with_name("pipe"))
    cursor = editor.type(path, 'include "pipe"\ndata "pipe"\nparam b\nlet a = §1')
    assert [one.code for one in editor.next_diagnostics(path)] == ["unreadable-model"]
    assert "b" in offered(editor, cursor)


# Completion and hover


def offered(editor, cursor):
    return [item.label for item in editor.ask("text_document_completion", types.CompletionParams(**cursor)).items]


@pytest.mark.parametrize(
    ("old", "new", "wanted", "unwanted"),
    [
        ('"trips.csv"', '"trips.csv" (skip = 0, §)', {"units = ", "decimal = "}, {"skip = ", "b_cost"}),
        ("alternative base car", "mode base §", {"car"}, {"b_cost"}),
        ("alternative base car", "has_car base §", {"1"}, {"bus"}),
        ("time_{alt}", "§", {"b_cost", "income", "time_{alt}", "log", "{alt}"}, {"param", "bus"}),
        ("time_{alt}\n}", "log(1 + inc§", {"income", "b_time"}, {"utility"}),
        ("time_{alt}", "time_{alt}\n    + §", {"income"}, {"utility"}),
        ("  available", "  §\n  available", {"utility", "nest"}, {"param", "income"}),
        ("available car", "available §", {"car", "rail"}, {"income", "log"}),
        ("choice", "§\nchoice", {"random", "scenario"}, {"utility", "income"}),
        ("choice", "param b §\nchoice", {"per", "fixed", "between"}, {"income"}),
        ("choice", "param b_§\nchoice", set(), {"b_cost"}),
        ("choice", "param b per §\nchoice", {"alternative", "income"}, {"log"}),
        ("choice", "random r ~ -§\nchoice", {"lognormal", "triangular"}, {"income", "ranked"}),
        ("choice", "random r ~ normal(mean = 0, §\nchoice", {"sd = ", "b_cost"}, {"mean = "}),
        ("choice", "random r ~ normal(0)\nderive d = §1\nchoice", {"r.sd"}, {"r.mean"}),
        ("choice", "outcome y ~ §\nchoice", {"ordered_logit"}, {"triangular"}),
        ("mode {", "mode ~ § {", {"ranked", "logit"}, {"normal"}),
        ("choice", "person §\nchoice", {"income"}, {"log"}),
        ("choice", "draws 500 §\nchoice", {"sobol"}, {"income"}),
        ("choice", "let f(rate) = 2 * ra§\nchoice", {"rate", "f"}, set()),
        ("choice", "param late, later between\nlet a = §1\nchoice", {"late", "later"}, set()),
        ("choice", "scenario s { § }\nchoice", {"cost_car"}, {"param"}),
        ("per minute", "per §", set(), {"income", "alternative"}),
        ("= has_car", '= mode == "b§"', set(), {"b_cost"}),
        ("trips.csv", "tr§", {"trips.csv"}, {"income"}),
    ],
)
def test_completion_fits_the_place(editor, path, old, new, wanted, unwanted):
    editor.type(path, MODEL)
    editor.next_diagnostics(path), editor.next_diagnostics(path)  # The columns have been read by now.
    found = set(offered(editor, editor.type(path, changed(old, new))))
    assert wanted <= found and not unwanted & found


def test_columns_of_joins_and_stacks_are_completed_with_their_backticks_and_follow_the_file(editor, path):
    other = path.with_name("people.csv")
    other.write_text("id;net income\n1;2,5\n", encoding="utf-8-sig")
    text = 'data "trips.csv"\njoin "people.csv" by id\nstack a, b into answer by question\nkeep `net§`'
    cursor = editor.type(path, text)
    items = complete_list(editor, cursor)
    assert {"answer", "question", "income"} <= items.keys()
    assert editor.applied(text.replace("§", ""), [items["`net income`"].text_edit]).endswith("keep `net income`")
    other.write_text("id,wealth\n1,2\n", encoding="utf-8")
    assert "wealth" in (items := complete_list(editor, cursor)) and "`net income`" not in items


def complete_list(editor, cursor):
    """As an editor does, ask again while the server says that there is more to come."""
    for _ in range(HANG):
        answer = editor.ask("text_document_completion", types.CompletionParams(**cursor))
        if not answer.is_incomplete:
            return {item.label: item for item in answer.items}
    raise AssertionError("the columns were never read")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("b_time *", "b_ti§me *", "param b_cost, b_time  # per minute"),
        ("b_time * time_{alt}\n}", 'b_ti§me\n}\nlabel b_time = "Time"', "Reported as `Time`."),
        ("has_car", "HAS§_car", "The column `has_car` of `trips.csv`.\n\nIts first values are `"),
        ("time_{alt}", "§time_{alt}", "`time_car`, `time_bike`"),
        ("has_car", "box§cox(has_car, 1)", "boxcox(x, power)"),
        ("mode {", "mode ~ reg§ret {", "Random regret minimisation."),
        ("available car = has_car", "avail§able", "available [LABEL, ...] = EXPRESSION"),
    ],
)
def test_hover(editor, path, old, new, expected):
    complete_list(editor, editor.type(path, MODEL))
    found = editor.ask("text_document_hover", types.HoverParams(**editor.type(path, changed(old, new))))
    assert expected in found.contents.value


def test_no_request_fails_at_any_point_in_typing_a_model(editor, path):
    text = 'let f(x) = `a b`^x # 😀\nrandom r ~ normal(sd = f(1))\nchoice y {\n  utility "a" = c[b,2] * x_{alt}\n}'
    for end in range(len(text) + 1):
        cursor = editor.type(path, text[:end] + "§")
        offered(editor, cursor)
        editor.ask("text_document_hover", types.HoverParams(**cursor))
        editor.ask("text_document_definition", types.DefinitionParams(**cursor))
    symbols = editor.ask("text_document_document_symbol", types.DocumentSymbolParams(cursor["text_document"]))
    assert [symbol.name for symbol in symbols] == ["f", "r"]


# Definitions and renaming


def rename(editor, cursor, name):
    return editor.ask("text_document_rename", types.RenameParams(**cursor, new_name=name)).changes


@pytest.mark.parametrize(
    "text",
    [
        'param @§ per x\nparam @[2] = 0 fixed\nderive d = @[1] + old_er # old\nlabel @[1] = "old"',
        "param @\nprior @§ ~ normal(0, 1)\ntest old { @ = 0 }",
        "random @, c ~ normal\nparam @.sd = 2\ncorrelate @, c\nattend @\nderive d = @§.mean + corr[@[old],c] + old.x",
        "let @ = old / 100\nlet a = @§ * 2\nlet f(old) = old + 1\nparam b per @\nmissing 9 in old",
        "let f(@) = @§ + 1\nlet a = f(@ = old)\nlet g(old) = old",
        "let @(x) = x\nlet a = @§(old)\nparam old",
        "let @§ = y > 1\noutcome @ ~ ordered_logit(0)\nparam @.t1 = 0\nlet a = piecewise(@, [1]) + @.slope1",
        "option @ = [1, 2]\nchoice y {\n alternatives old, b\n utility old = @§ * x_{alt}\n}",
    ],
)
def test_renaming_changes_each_use_and_nothing_else(editor, path, text):
    cursor = editor.type(path, text.replace("@", "old"))
    edits = rename(editor, cursor, "größe")[path.as_uri()]
    assert editor.applied(editor.texts[path.as_uri()], edits) == text.replace("§", "").replace("@", "größe")
    place = editor.ask("text_document_prepare_rename", types.PrepareRenameParams(**cursor))
    assert editor.covered(editor.texts[path.as_uri()], place) == "old"


def test_a_renamed_model_has_the_same_fit(editor, path):
    text = changed("param b_cost, b_time", "param b_cost\nrandom b_§time ~ normal\nparam b_time.sd = 0.01 fixed")
    edits = rename(editor, editor.type(path, text), "per minute")[path.as_uri()]
    before = text.replace("§", "")
    first, second = (choicelang.Model(one).fit(TRIPS) for one in (before, editor.applied(before, edits)))
    assert second.parameters["per minute.mean"].estimate == first.parameters["b_time.mean"].estimate


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        (changed("has_car", "has§_car"), "x", "not a column"),
        (changed("b_cost,", "b§_cost,"), "b_time", "used already, on line 3"),
        (changed("b_cost,", "b§_cost,"), "INCOME", "a column of the data"),
        (changed("b_cost,", "b§_cost,"), "a`b", "cannot be the new name"),
        (changed("b_cost,", "b§_cost,") + "let a = (b_cost", "x", "syntax errors in model.choice"),
        (changed("b_cost * ", "k_{alt} * ") + "param k§_bus", "x", "also read as `k_{alt}`"),
        (changed("b_cost * ", "k_{alt} * ") + "param oth§er", "k_bus", "would be read as `k_{alt}`"),
        (MODEL + "let inc§ome = income / 2\nscenario s { income = 1 }", "x", "also a column"),
        ("param b\nlet f(x§) = x * b", "b", "used already"),
        ("param b§\nlet f(x) = x * b", "x", "used already"),
        ("let f§(x) = x", "log", "a function of the language"),
        ("let a = piecewise(x, [1])\nparam x.slo§pe1", "y", "may take its name from `x`"),
    ],
)
def test_a_rename_that_could_change_the_model_is_refused(editor, path, text, name, reason):
    with pytest.raises(JsonRpcException, match=re.escape(reason)):
        rename(editor, editor.type(path, text), name)


@pytest.fixture
def shared(path):
    """A file that two models include. A third has its own `b_time`."""
    shared = path.parent / "parts" / "tastes.choice"
    shared.parent.mkdir()
    shared.write_text("# shared\r\nparam b_cost, b_time\r\n", encoding="utf-8-sig", newline="")
    for name in ("model.choice", "twin.choice"):
        path.with_name(name).write_text(changed("param b_cost, b_time", 'include "parts/tastes.choice"'))
    path.with_name("unrelated.choice").write_text(MODEL)
    return shared


def test_names_are_followed_into_included_files(editor, path, shared):
    text = path.read_text()
    cursor = editor.type(path, changed("b_time *", "b_§time *", text))
    place = editor.ask("text_document_definition", types.DefinitionParams(**cursor))
    assert (place.uri, place.range) == (shared.as_uri(), types.Range(types.Position(1, 14), types.Position(1, 20)))
    uses = editor.ask("text_document_references", types.ReferenceParams(types.ReferenceContext(True), **cursor))
    assert {use.uri for use in uses} == {path.as_uri(), shared.as_uri()}
    assert rename(editor, cursor, "b").keys() == {one.as_uri() for one in (path, shared, path.with_name("twin.choice"))}
    cursor = editor.type(path, changed("parts/", "par§ts/", text))
    assert editor.ask("text_document_definition", types.DefinitionParams(**cursor)).uri == shared.as_uri()


def test_a_shared_use_is_not_renamed_if_it_is_a_column_in_another_model(editor, path, shared):
    shared.write_text("param b_cost, b_time\nkeep income > 0")
    cursor = editor.type(path, path.read_text() + "let inco§me = 1")
    with pytest.raises(JsonRpcException, match="twin.choice shares a use of `income`"):
        rename(editor, cursor, "x")


def test_an_included_file_is_checked_in_its_model_before_it_is_saved(editor, path, shared):
    editor.type(path, path.read_text())
    cursor = editor.type(shared, "param b_cost, b_time\nkeep inco§m > 0")
    assert marked(editor, shared, editor.mistakes(shared)) == [("unknown-name", "incom")]
    assert "income" in offered(editor, cursor)
    (found,) = editor.mistakes(path)
    assert marked(editor, path, [found]) == [("unknown-name", 'include "parts/tastes.choice"')]
    assert found.related_information[0].location.uri == shared.as_uri()


def test_a_circle_of_includes_is_an_error(editor, path):
    path.with_name("other.choice").write_text('include "model.choice"')
    path.write_text('include "other.choice"')
    editor.type(path, path.read_text())
    assert [one.code for one in editor.next_diagnostics(path)] == ["circular-include"]


# Formatting, positions and the process


def test_formatting_is_that_of_the_command_and_leaves_a_faulty_text(editor, path):
    def edits(text):
        options = types.FormattingOptions(8, False)
        request = types.DocumentFormattingParams(editor.type(path, text)["text_document"], options)
        return editor.ask("text_document_formatting", request)

    untidy = MODEL.replace(" * ", "*").replace("\n  ", "\n").replace("\n", "\r\n")
    assert editor.applied(untidy, edits(untidy)) == MODEL
    assert not edits(MODEL) and not edits(MODEL.replace("\n", "\r\n")) and not edits("let  a = (")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_count_the_units_that_the_editor_asks_for(encoding, path):
    editor = Editor(encoding)
    text = '# a\u2028b\x0cc\r\nparam 𝛽, 価格\r\nlet a = ("😀é" == `𝒳`) * 価§格 + 𝛽'
    plain = text.replace("§", "")
    edits = rename(editor, editor.type(path, text), "prix")[path.as_uri()]
    assert editor.applied(plain, edits) == plain.replace("価格", "prix")
    editor.type(path, plain + " × 2")
    assert marked(editor, path, editor.next_diagnostics(path)) == [("stray-character", "×")]
    editor.quit()


def test_the_server_ends_quietly_when_its_editor_does():
    ended = subprocess.run([*COMMAND, "--stdio"], input=b"", capture_output=True, timeout=HANG)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"", b"")
