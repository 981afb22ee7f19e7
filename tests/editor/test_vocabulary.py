from choicelang.compiler.lowering import functions
from choicelang.dsl.forms import FORMS
from choicelang.editor.vocabulary import FUNCTIONS, STATEMENTS


def test_each_statement_and_function_is_explained():
    assert STATEMENTS.keys() == FORMS.keys()
    assert FUNCTIONS.keys() == {*functions.FUNCTIONS, *functions.SPECIAL, "piecewise"}
    assert all(FUNCTIONS[name].arguments == names for name, (_, names) in functions.FUNCTIONS.items() if names)
