"""Turning Lark's parse tree into the records of `syntax.py`.

Each rule or alias of the grammar is built by the method of that name, from its span and its children's values. An
absent `[part]` is None, and a clause that may come in any order is built as a `Clause`.
"""

from typing import Any

from lark import Tree
from lark.tree import Meta
from lark.visitors import Transformer_NonRecursive

from choicelang.dsl.builders.choices import ChoiceBuilder
from choicelang.dsl.builders.data import DataBuilder
from choicelang.dsl.builders.declarations import DeclarationBuilder
from choicelang.dsl.builders.settings import SettingBuilder
from choicelang.dsl.diagnostics import Span
from choicelang.dsl.syntax import Syntax


class TreeBuilder(DataBuilder, DeclarationBuilder, ChoiceBuilder, SettingBuilder):
    def model(self, span: Span, *statements: Syntax) -> tuple[Syntax, ...]:
        return statements


def build(tree: Tree[Any], builder: TreeBuilder) -> Any:
    """Return the value of a parse tree. No depth of nesting can overflow Python's stack."""
    return _Dispatcher(builder).transform(tree)


class _Dispatcher(Transformer_NonRecursive[Any, Any]):
    def __init__(self, builder: TreeBuilder) -> None:
        super().__init__(visit_tokens=False)
        self._builder = builder

    def __default__(self, data: str, children: list[Any], meta: Meta) -> Any:
        return getattr(self._builder, data)(Span(self._builder.source, meta.start_pos, meta.end_pos), *children)
