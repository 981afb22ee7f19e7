"""Saying in plain words why a line cannot be read, and how to mend it."""

import unicodedata

from lark import Token

from choicelang.dsl.builders.expressions import too_deep
from choicelang.dsl.diagnostics import ChoiceError, Source, Span, did_you_mean, error, listed
from choicelang.dsl.forms import BLOCK_FORMS, BLOCK_KEYWORDS, FORMS, MODEL_FORMS, STRAY_FIXES
from choicelang.dsl.limits import MAX_BRACKETS
from choicelang.dsl.lines import CLOSER, OPERATORS, RESERVED, Line, kind_of, span_of, unquoted
from choicelang.frozen import frozen

_VALUES = ("NAME", "NUMBER", "TEXT", "DIGIT_NAME", "(", "inf")


def check_tokens(source: Source, line: Line) -> None:
    """Refuse a line with a stray character, an unclosed bracket, or brackets nested past the limit."""
    for token in line:
        if token.type == "STRAY":
            raise _stray(source, token)
    depth = 0
    for token in line:
        if token.type == "UNCLOSED":
            raise _unclosed(source, token)
        depth += (token.value in ("(", "[")) - (token.value in (")", "]"))
        if depth > MAX_BRACKETS:
            raise too_deep(span_of(source, token))


def _stray(source: Source, token: Token) -> ChoiceError:
    text, span = token.value, span_of(source, token)
    if text.startswith("``"):
        return error("syntax", span, "there is no name between these backticks", "put a column's name between them")
    if text[0] in '"`':
        mark = "double quote" if text[0] == '"' else "backtick"
        return error("unclosed-quote", span, f"this {mark} is never closed", f"add a straight {mark} on the same line")
    if text[0] == "'":
        fix = f'write `"{text[1:-1]}"`' if len(text) > 1 else 'write `"`'
        return error("stray-character", span, "text goes in double quotes, not single ones", fix)
    if text[0] == "{":
        fix = did_you_mean(f"{{{text[1:-1].strip()[:5]}}}", ["{alt}", "{class}"], "write `{alt}` or `{class}`")
        return error("unknown-placeholder", span, f"`{text}` is not a placeholder", fix)
    shown = f"`{text}`" if text.isprintable() else f"the character U+{ord(text):04X}"
    if not text.isascii() and (name := unicodedata.name(text, "")):
        shown += f" ({name.lower()})"
    fix = STRAY_FIXES.get(text, "remove it; if it is part of a column's name, put the name in backticks")
    return error("stray-character", span, f"{shown} is not part of the language", fix)


def _unclosed(source: Source, opener: Token) -> ChoiceError:
    span, fix = span_of(source, opener), f"add the matching `{CLOSER[kind_of(opener)]}`"
    return error("unclosed-bracket", span, f"this `{opener.value}` is never closed", fix)


def unexpected(source: Source, line: Line, index: int, expected: set[str], block: str | None) -> ChoiceError:
    """Explain why `line[index]` is none of the `expected` kinds, by the most specific cause that fits."""
    at = _Failure(source, line, index, expected, block)
    causes = (_bad_start, _run_on, _bad_bracket, _foreign_syntax, _bad_conditional, _bad_word, _missing_operator)
    return next(filter(None, (cause(at) for cause in causes)), None) or _out_of_place(at)


@frozen
class _Failure:
    """The token at which parsing failed, its line, and the kinds of token that would have fitted."""

    source: Source
    line: Line
    index: int
    expected: set[str]
    block: str | None  # the keyword of the block that the line is in

    @property
    def token(self) -> Token:
        return self.line[self.index]

    def near(self, offset: int) -> Token:
        """The token `offset` places further on, or an empty one beyond the line."""
        index = self.index + offset
        return self.line[index] if 0 <= index < len(self.line) else Token("", "")

    def kind(self, offset: int = 0) -> str:
        return kind_of(self.near(offset))

    def span(self, offset: int = 0) -> Span:
        return span_of(self.source, self.near(offset))

    def starts_a_line(self, offset: int) -> bool:
        return self.index + offset > 0 and "\n" in self.source.text[self.span(offset - 1).end : self.span(offset).start]

    @property
    def usage(self) -> str:
        """How the statement is written."""
        if self.block and self.block != "choice":
            return f"the form is `{MODEL_FORMS[self.block].partition('{')[2].strip(' }')}`"
        form = FORMS.get(self.line[0].value)
        return f"the form is `{form}`" if form else "complete the expression, or remove what is left over"


def _bad_start(at: _Failure) -> ChoiceError | None:
    """The first word starts no statement that is allowed here."""
    word, in_choice, in_model = at.token.value, "utility" in at.expected, "param" in at.expected
    if at.index or at.kind() == "}" or not (in_choice or in_model):
        return None
    if in_model and word in BLOCK_FORMS:
        fix = "move it between the braces of `choice COLUMN { ... }`"
        return error("misplaced-statement", at.span(), f"`{word}` belongs inside a `choice` block", fix)
    if in_choice and word in MODEL_FORMS and word != "alternative":
        fix = "move it above the block, or below its `}`"
        return error("misplaced-statement", at.span(), f"`{word}` cannot be inside a `choice` block", fix)
    fix = "a line here starts with a word such as " + ("`utility` or `nest`" if in_choice else "`param` or `choice`")
    if at.kind(1) == "=" or at.near(1).value + at.near(2).value == "<-":
        fix = "write `utility LABEL = ...`" if in_choice else f"to name an expression, write `let {word} = ...`"
        if in_model:
            return error("unknown-statement", at.span(), f"a statement cannot start with `{word}`", fix)
    elif at.kind(1) in OPERATORS or at.kind() != "NAME":
        fix = "to continue the line above, start this one with an operator such as `+`"
    fix = did_you_mean(word, BLOCK_FORMS if in_choice else MODEL_FORMS, fix)
    return error("unknown-statement", at.span(), f"a statement cannot start with `{word}`", fix)


def _run_on(at: _Failure) -> ChoiceError | None:
    """A line ends in an operator or comma, and so has swallowed the next statement."""
    keywords = BLOCK_FORMS if at.line[0].value in BLOCK_FORMS else MODEL_FORMS
    for offset in (0, -1, -2):
        before = at.near(offset - 1)
        if at.near(offset).value in keywords and at.starts_a_line(offset) and kind_of(before) in OPERATORS | {","}:
            message = f"this line ends in `{before.value}`, so it runs on into the next statement"
            return error("unfinished-statement", at.span(offset - 1), message, f"finish it, or remove `{before.value}`")
    return None


def _bad_bracket(at: _Failure) -> ChoiceError | None:
    """A bracket or brace is mismatched, missing or out of place."""
    kind = at.kind()
    wanted = next((closer for closer in ")]" if closer in at.expected), None)
    if kind in (")", "]") and wanted:
        return error("unmatched-bracket", at.span(), f"`{kind}` does not match the open bracket", f"write `{wanted}`")
    opened = sum((kind_of(token) in CLOSER) - (kind_of(token) in CLOSER.values()) for token in at.line[: at.index])
    if kind in CLOSER.values() and opened <= 0:
        return error("unmatched-bracket", at.span(), f"this `{kind}` closes nothing", "remove it, or add its opener")
    if "{" in at.expected and (kind == "_END" or at.token.value in BLOCK_FORMS):
        message = f"`{at.line[0].value}` needs a block in braces"
        return error("missing-brace", at.span(), message, "add `{` here, and `}` after the block's last line")
    if kind == "{" and at.line[0].value not in BLOCK_KEYWORDS:
        fix = "group with `( )`, and write a list in `[ ]`"
        return error("syntax", at.span(), f"braces go only around the blocks of {listed(BLOCK_KEYWORDS)}", fix)
    if kind == "," and wanted == ")":
        return error("syntax", at.span(), "round brackets hold one value", "write a list in square brackets: `[1, 3]`")
    return None


def _foreign_syntax(at: _Failure) -> ChoiceError | None:
    """The line is written as R, Python or Stata would have it."""
    token, statement = at.token, at.line[0].value
    if token.value + at.near(1).value == "<-" and "=" in at.expected:
        return error("syntax", at.span(), "`<-` does not assign here", "write `=`")
    if kind_of(token) == "=" and "COMPARISON" in at.expected:
        return error("syntax", at.span(), "a single `=` does not compare", "write `==`")
    if token.value == "==" and "=" in at.expected:
        return error("syntax", at.span(), "`==` compares, and does not define", "write `=`")
    if kind_of(token) == "COMPARISON" and {"+", "and"} <= at.expected and statement not in ("param", "outcome"):
        return error("syntax", at.span(), "comparisons cannot be chained", "join them with `and`: `a < x and x < b`")
    if kind_of(token) == "," and statement == "param" and "fixed" in at.expected:
        fix = "start another `param` line; a start value or clause applies to all the names before it"
        return error("syntax", at.span(), "the names of a `param` come before its start value and clauses", fix)
    if token.value in ("to", ",", "..") and "and" in at.expected and "or" not in at.expected:
        return error("syntax", at.span(), "the ends of `between` are joined by `and`", "write `between LOW and HIGH`")
    if at.expected == {"TEXT"}:
        return error("syntax", at.span(), "the name of a file goes in double quotes", at.usage)
    if kind_of(token) == ":" and ".." in at.expected and at.kind(-1) == "NUMBER":
        return error("syntax", at.span(), "`:` does not make a range", "write `..`, as in `1..5`")
    return None


def _bad_conditional(at: _Failure) -> ChoiceError | None:
    """An `if` lacks a part, or an `if` or `not` lacks brackets."""
    kind = at.kind()
    if kind in ("if", "not") and "inf" in at.expected:
        example = "if c then a else b" if kind == "if" else "not c"
        return error("syntax", at.span(), f"`{kind}` needs brackets here", f"write `({example})`")
    for word in ("then", "else"):
        if word in at.expected and (word == "then" or kind not in _VALUES or at.token.value in ("elif", "elseif")):
            return error("syntax", at.span(), f"this `if` has no `{word}`", "write `if CONDITION then A else B`")
    return None


def _bad_word(at: _Failure) -> ChoiceError | None:
    """A word is reserved, wrongly quoted or misspelt."""
    kind, text = at.kind(), at.token.value
    if "NAME" in at.expected:
        quoting = f"for a column of that name, write it in backticks: `{unquoted(at.token)}`"
        if "DIGIT_NAME" in at.expected and "inf" not in at.expected:
            quoting = f'for a label, write it in double quotes: `"{text}"`'
        if kind in RESERVED and ("inf" not in at.expected or at.kind(1) not in _VALUES):
            return error("reserved-word", at.span(), f"`{text}` is a reserved word", quoting)
        if kind == "DIGIT_NAME":
            fix = f"to multiply, write `*` after the number; {quoting}"
            return error("syntax", at.span(), f"`{text}` is neither a number nor a name", fix)
        if kind == "TEXT":
            return error("syntax", at.span(), "a name is needed here, not text in quotes", quoting)
    keywords = sorted(keyword for keyword in at.expected if keyword.isalpha() and keyword.islower())
    # Too many names resemble a keyword as short as `or` or `in`.
    keywords = [keyword for keyword in keywords if len(keyword) > 3 or keyword == text.lower()]
    if kind == "NAME" and (fix := did_you_mean(text, keywords)):
        return error("syntax", at.span(), f"`{text}` is not expected here", fix)
    return None


def _missing_operator(at: _Failure) -> ChoiceError | None:
    """Two values stand side by side."""
    if at.kind() not in _VALUES or at.index == 0:
        return None
    between = f"between `{at.near(-1).value}` and `{at.token.value}`"
    if at.kind(1) == "=" and "=" not in at.expected and ({",", ")"} <= at.expected):
        return error("syntax", at.span(), f"a comma is missing {between}", "separate arguments with `,`")
    if "_END" in at.expected and "=" not in at.expected and at.kind(1) in ("=", "+="):
        return error("syntax", at.span(), f"`{at.token.value}` seems to start a new statement", "give it its own line")
    if "*" in at.expected:
        fix = "to multiply, write `*`; a column's name with spaces goes in backticks"
        if "]" in at.expected:
            fix = "separate the items of a list with commas"
        return error("missing-operator", at.span(), f"an operator is missing {between}", fix)
    if "," in at.expected and at.kind() != "(" and at.kind(1) in (",", "_END", "]", "NAME"):
        fix = f"put a comma between the items of a list; {at.usage}"
        return error("syntax", at.span(), f"something is missing {between}", fix)
    return None


def _out_of_place(at: _Failure) -> ChoiceError:
    """Make the error for a token with no known cause, which shows the statement's form."""
    before = at.near(-1).value
    if "inf" in at.expected and before:
        return error("unfinished-statement", at.span(-1), f"a value is missing after `{before}`", at.usage)
    if at.kind() == "_END":
        return error("unfinished-statement", at.span(), f"the statement is unfinished after `{before}`", at.usage)
    where = f"cannot follow `{before}` here" if before else "cannot come first"
    fix = "start a new line after `}`" if before == "}" else at.usage
    return error("syntax", at.span(), f"`{at.token.value}` {where}", fix)
