"""Includes, options, functions and `piecewise`: all that is written out before a model meets its data."""

import pytest

from choicelang.dsl.checker import check, with_options
from choicelang.dsl.diagnostics import ChoiceError, Source
from choicelang.dsl.parser import read_source

ANSWER = "\noutcome y ~ logit(v)\n"


def declared(text, **options):
    return set(with_options(check(Source(text + ANSWER)), options).declared)


def refusal(source):
    with pytest.raises(ChoiceError) as caught:
        check(source)
    return caught.value.diagnostics[0]


def files(folder, **texts):
    for name, text in texts.items():
        path = folder / f"{name.replace('__', '/')}.choice"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    return read_source(folder / "main.choice")


DOUBLING = "let f0(x) = x + x\n" + "".join(f"let f{at + 1}(x) = f{at}(f{at}(x))\n" for at in range(30))
WIDENING = "let f0(x) = x\n" + "".join(f"let f{at + 1}(x) = f{at}(x) + f{at}(x)\n" for at in range(40))


@pytest.mark.parametrize(
    ("text", "code", "place"),
    [
        ("let f(x) = f(x)", "cycle", "f"),
        ("let f(x) = g(x)\nlet g(x) = f(x)", "cycle", "f"),
        ("let f(x) = x + v\nlet w = f(1)\nlet v = w", "cycle", "w"),
        ("let f(x, x) = x", "repeated", "x"),
        ("let f(x) = x\nlet f(z) = z", "repeated", "f"),
        ("let f(x) = x\nlet v = f(1, 2)", "wrong-arguments", "2"),
        ("let f(x, k) = x\nlet v = f(1)", "wrong-arguments", "f(1)"),
        ("let f(b) = b[car]\nlet v = f(1 + 2)", "wrong-arguments", "1 + 2"),
        ("derive f(x) = x", "bad-clause", "derive f(x) = x"),
        (DOUBLING, "functions-too-large", None),
        (WIDENING, "functions-too-large", None),
        ("let f(x) = exp(exp(x))\nlet v = " + "f(" * 40 + "1" + ")" * 40, "too-deep", None),
        ("let v = piecewise(x, 3)", "list-needed", "3"),
        ("let v = piecewise(x, [3, 1])", "bad-knots", "1"),
        ("let v = piecewise(x, [1, 3], [a, b])", "wrong-arguments", "[a, b]"),
        ("let v = piecewise(piecewise(x, [1]), [2])", "wrong-arguments", None),
        ("option k = 3", "bad-option", "3"),
        ("option k = [linear, log]", "bad-option", "linear"),
        ("option k = [1, 1.0]", "repeated", "1.0"),
        ("option k = [1]\noption k = [2]", "repeated", "k"),
        ('option k = ["a", "log"]\nlet v = k == "lgo"', "unknown-option", '"lgo"'),
        ("option k = 1..101", "too-many-variants", "1..101"),
        ("".join(f"option k{at} = [0, 1]\n" for at in range(33)), "too-many-variants", "option k32 = [0, 1]"),
        ("task a, a", "repeated", "a"),
        ("test t { }", "bad-test", "test t { }"),
        ("test t { a = 0 }\ntest t { b = 0 }", "repeated", "t"),
        ('label a = "x"\nlabel a = "z"', "repeated", "a"),
        ('include "absent.choice"', "unreadable-model", '"absent.choice"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_misuse_is_located(text, code, place):
    fault = refusal(Source(text + ANSWER))
    assert fault.code == code
    assert fault.span.text == place if place else fault.span


def test_no_new_word_is_reserved():
    words = ["include", "option", "label", "test", "over", "mean", "previous", "piecewise", "split", "logsum"]
    changes = "\n".join(f"{word} = 1" for word in words)
    model = check(Source(f"let v = {' + '.join(words)}\nscenario test {{\n{changes}\n}}{ANSWER}"))
    assert set(words) <= model.mentioned()


def test_a_function_does_not_capture_a_column_of_the_same_name_as_an_argument():
    model = check(Source("let g(a) = a + x\nlet f(x) = g(x)\nlet v = f(z)" + ANSWER))
    assert [name.text for name in model.lets["v"].value.operands] == ["z", "x"]


def test_a_function_leaves_a_distribution_of_its_name_alone():
    assert check(Source("let normal(x) = x\nrandom v ~ normal(1)" + ANSWER)).randoms["v"].distribution.function


def test_each_call_of_a_function_has_its_own_slopes():
    slopes = declared("let f(x) = piecewise(x, [1])\nlet v = f(a_{alt}) + f(b) + f(log(b))") - {"v"}
    assert slopes == {f"{owner}.slope{at}" for owner in ("a", "b", "b.2") for at in (1, 2)}


def test_a_variant_leaves_out_what_it_does_not_read():
    text = """
    option taste = ["fixed", "random"]
    option bent = [0, 1]
    param a, b, c, never
    random r, s, t ~ normal
    param r.sd = 2
    correlate r, s, t
    derive ratio = r.mean / a
    test flat { c = 0 }
    let mixed = taste != "fixed"
    let spread = r + s
    let v = a + t + (if mixed then spread else b) + bent * (c + piecewise(x, [1]))
    """
    assert declared(text) == {"a", "b", "t", "v", "never"}
    assert declared(text, taste="random") == {"a", "r", "r.sd", "s", "t", "spread", "ratio", "v", "never"}
    assert declared(text, bent=True) - declared(text) == {"c", "x.slope1", "x.slope2", "bent"}
    model = check(Source(text + ANSWER))
    assert not model.correlations
    assert not model.tests
    assert len(with_options(model, {"taste": "random"}).correlations[0].names) == 3


@pytest.mark.parametrize("options", [{"k": 3}, {"j": 1}])
def test_an_unknown_option_or_value_is_refused(options):
    with pytest.raises(ChoiceError, match="unknown-option"):
        declared("option k = [1, 2]\nlet v = k", **options)


def test_an_error_names_the_file_that_holds_it(tmp_path):
    fault = refusal(files(tmp_path, main='param b\ninclude "sub/one.choice"' + ANSWER, sub__one="\n\nparam b"))
    assert str(fault.span) == f"{tmp_path / 'sub/one.choice'}:3:7"
    assert f"line 1 of {tmp_path / 'main.choice'}" in fault.message


def test_a_circle_of_includes_is_refused(tmp_path):
    fault = refusal(files(tmp_path, main='include "sub/one.choice"' + ANSWER, sub__one='include "../main.choice"'))
    assert (fault.code, fault.span.text) == ("circular-include", '"../main.choice"')


def test_a_file_that_is_included_twice_counts_once_even_when_it_is_gone(tmp_path):
    main = 'include "sub/one.choice"\ninclude "common.choice"' + ANSWER
    model = check(files(tmp_path, main=main, sub__one='include "../common.choice"', common="param v"))
    (tmp_path / "common.choice").unlink()
    assert len(model.params) == len(check(model.source).params) == 1


@pytest.mark.parametrize(("count", "padding"), [(101, 0), (3, 200_000)])
def test_includes_have_limits(tmp_path, count, padding):
    texts = {f"f{at}": f'include "f{at + 1}.choice"\n' * (at < count - 1) + "#" * padding for at in range(count)}
    assert refusal(files(tmp_path, main='include "f0.choice"' + ANSWER, **texts)).code == "model-too-long"
