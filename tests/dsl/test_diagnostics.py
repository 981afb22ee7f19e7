from choicelang.dsl.diagnostics import Diagnostic, Source, Span, did_you_mean, listed


def test_every_position_has_its_line_and_column():
    source = Source("ab\n\nc\n", "m.py", first_line=10)
    places = [str(Span(source, start, start)) for start in range(7)]
    assert places == [f"m.py:{place}" for place in ("10:1", "10:2", "10:3", "11:1", "12:1", "12:2", "13:1")]


def test_a_line_of_another_file_is_cited_with_its_name():
    here = Span(Source("a\nb", "main.choice"), 2, 3)
    there = Span(Source("a\nb", "common.choice"), 2, 3)
    assert here.cited_from(here) == "line 2"
    assert there.cited_from(here) == "line 2 of common.choice"


def test_carets_stand_under_the_span():
    span = Span(Source("x\n\tlet ab\ny", "m"), 7, 9)
    lines = ["m:2:6: error: wrong [code]", "        let ab", "            ^^", "  fix: mend it"]
    assert str(Diagnostic("code", span, "wrong", "mend it")).split("\n") == lines


def test_suggestions_and_lists():
    assert did_you_mean("COTS", ["Cost", "time"]) == "did you mean `Cost`?"
    assert did_you_mean("zzz", ["Cost"], "no idea") == "no idea"
    assert listed("abc") == "`a`, `b` and `c`"
    assert listed("abcde", most=3) == "`a`, `b` and 3 more"
