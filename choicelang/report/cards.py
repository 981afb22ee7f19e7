"""A design's tasks as choice cards: a page of HTML, or a survey in the advanced text format that Qualtrics imports."""

from collections.abc import Iterator
from typing import NamedTuple

from choicelang.compiler.graph.interpreter import Integers
from choicelang.experiments.design.questionnaire import Questionnaire
from choicelang.report.escaping import html
from choicelang.report.labels import shown_level, shown_name

QUESTION = "Which would you choose?"
# Qualtrics keeps no style sheet, so each cell carries its own style.
CELL = "border:1px solid #bbb;padding:8px 14px;text-align:center"
HEAD = f"{CELL};background:#f0f2f4"
PAGE_STYLE = """
body { font: 16px/1.4 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 56em; margin: 2em auto;
       padding: 0 1em }
section { margin: 0 0 2.5em; break-inside: avoid }
section ~ h2 { break-before: page }
h3 { margin: 0; font-size: 0.9em; font-weight: normal; color: #555 }
p { margin: 0.3em 0 0.6em }
"""


class Question(NamedTuple):
    suffix: str  # of its export tag
    text: str


def cards_html(questionnaire: Questionnaire, text: str | None = None) -> str:
    """A page that needs nothing else, and starts each block on a new sheet when it is printed."""
    questions = _questions(questionnaire, text)
    if len(questions) == 1:
        asked, boxes = f"<p><b>{questions[0].text}</b></p>", _boxes(questionnaire, "Your choice")
    else:
        asked, boxes = "", "".join(_boxes(questionnaire, question.text) for question in questions)
    parts = []
    for block, number, task in questionnaire.numbered():
        if number == 1 and len(questionnaire.blocks) > 1:
            parts.append(f"<h2>Block {block}</h2>")
        heading = f"<h3>Task {number} of {len(questionnaire.blocks[block - 1])}</h3>"
        parts.append(f"<section>{heading}{asked}{_card(questionnaire, task, boxes)}</section>")
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Choice cards</title>'
    body = "\n".join(parts)
    head += f"<style>{PAGE_STYLE}</style>"
    return f'<!DOCTYPE html>\n<html lang="en">\n<head>{head}</head>\n<body>\n{body}\n</body>\n</html>\n'


def qualtrics_text(questionnaire: Questionnaire, text: str | None = None) -> str:
    """A block for each block, and a page for each task, whose question has a tag such as `B1_T2`."""
    space = questionnaire.space
    whole = all(code.isascii() and code.isdigit() for code in space.codes)
    codes = space.codes if whole else [str(number) for number in range(1, len(space.codes) + 1)]
    choices = [
        line
        for code, name in zip(codes, _alternatives(questionnaire), strict=True)
        for line in (f"[[Choice:{code}]]", name)
    ]
    lines = ["[[AdvancedFormat]]", ""]
    for block, number, task in questionnaire.numbered():
        lines += [f"[[Block:Block {block}]]" if number == 1 else "[[PageBreak]]", ""]
        for at, question in enumerate(_questions(questionnaire, text)):
            lines += ["[[Question:MC:SingleAnswer:Horizontal]]", f"[[ID:B{block}_T{number}{question.suffix}]]"]
            lines += [
                _card(questionnaire, task) * (at == 0) + f"<p>{question.text}</p>",
                "[[AdvancedChoices]]",
                *choices,
                "",
            ]
    return "\n".join(lines)


def _text(text: str) -> str:
    """HTML in ASCII, in which nothing can be read as one of Qualtrics' tags or as piped text."""
    escaped = html(text).replace("[", "&#91;").replace("]", "&#93;").replace("$", "&#36;")
    return escaped.encode("ascii", "xmlcharrefreplace").decode()


def _questions(questionnaire: Questionnaire, text: str | None) -> list[Question]:
    """One for each pick in a task. `text` takes the place of the usual first."""
    block = questionnaire.model.choices[0]
    texts = ["Which is best?", "Which is worst?"] if block.columns[1:] else [QUESTION]
    if block.rule and block.rule.function.text == "ranked":
        count = len(block.columns) if block.columns[1:] else len(questionnaire.space.labels) - 1
        texts = ["Which is best?", *["Which is next best?"] * (count - 1)]
    texts[0] = text or texts[0]
    return [Question(f"_{at}" * (len(texts) > 1), _text(own)) for at, own in enumerate(texts, 1)]


def _alternatives(questionnaire: Questionnaire) -> list[str]:
    """An alternative with no `label`, and only a number or letter for a name, is an option."""
    plain = {
        label: f"Option {label.upper()}" for label in questionnaire.space.labels if label.isdigit() or len(label) == 1
    }
    return [_text(questionnaire.labels.get(one, plain.get(one, one))) for one in questionnaire.space.labels]


def _card(questionnaire: Questionnaire, task: Integers, last_rows: str = "") -> str:
    head = "".join(f'<th scope="col" style="{HEAD}">{name}</th>' for name in _alternatives(questionnaire))
    rows = f"<tr><td></td>{head}</tr>{''.join(_rows(questionnaire, task))}{last_rows}"
    return f'<table style="border-collapse:collapse;width:100%;table-layout:fixed">{rows}</table>'


def _rows(questionnaire: Questionnaire, task: Integers) -> Iterator[str]:
    """One for each attribute. An attribute of the whole task spans the alternatives."""
    space, labels = questionnaire.space, questionnaire.labels
    for number, attribute in enumerate(space.attributes):
        shown = {
            cell.alternative: _text(shown_level(attribute.name, attribute.texts[task[at]], labels))
            for at, cell in enumerate(space.cells)
            if cell.attribute == number
        }
        if None in shown:
            cells = f'<td colspan="{len(space.labels)}" style="{CELL}">{shown[None]}</td>'
        else:
            cells = "".join(f'<td style="{CELL}">{shown.get(at, "")}</td>' for at in range(len(space.labels)))
        yield f"<tr>{_row_head(_text(shown_name(attribute.name, labels)))}{cells}</tr>"


def _boxes(questionnaire: Questionnaire, text: str) -> str:
    box = f'<td style="{CELL};font-size:1.4em">&#9744;</td>'
    return f"<tr>{_row_head(text)}{box * len(questionnaire.space.labels)}</tr>"


def _row_head(text: str) -> str:
    return f'<th scope="row" style="{HEAD};text-align:left">{text}</th>'
