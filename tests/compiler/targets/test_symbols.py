"""The outside functions that a kernel calls, read from its object code and checked against its assembly."""

import re

import llvmlite.binding as llvm
import pytest

from choicelang import ChoiceError
from choicelang.compiler.targets import native
from choicelang.compiler.targets.symbols import outside_symbols

# An old processor calls floor, and on Windows a large stack frame calls __chkstk.
SOURCE = """
from choicelang.compiler.targets.lanes import clear, floor, local, packed

def kernel(arguments, first, last):
    x = packed(arguments[0])
    y = local(256)
    clear(y, 256)
    y[first] = x[0]
    clear(x, last)
    x[1] = floor(y[last])
"""


@pytest.mark.parametrize(
    ("triple", "name", "expected"),
    [
        ("x86_64-unknown-linux-gnu", "x86-64", {"floor"}),
        ("x86_64-pc-windows-msvc-elf", "x86-64", {"floor", "__chkstk"}),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", set()),
        ("arm64-apple-darwin", "apple-m1", set()),
    ],
)
def test_the_symbols_are_those_that_the_assembly_calls(triple, name, expected):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    processor = native.Processor(triple, name, "")
    try:
        machine = native.target_machine(processor)
    except RuntimeError:
        pytest.skip("this build of llvmlite lacks the target")
    assembly = machine.emit_assembly(native.optimised_module(SOURCE, processor, machine))
    assert outside_symbols(native.object_code(SOURCE, processor)) == expected
    assert all(re.search(rf"\b_?{symbol}\b", assembly) for symbol in expected)
    assert outside_symbols(calling("memset", processor)) == {"memset"}


def calling(function, processor=None):
    text = f"declare void @{function}()\ndefine void @kernel() {{\n  call void @{function}()\n  ret void\n}}"
    return bytes(native.target_machine(processor or native.host_processor()).emit_object(llvm.parse_assembly(text)))


def test_a_missing_symbol_is_named_before_anything_runs():
    native.Loaded(calling("memset"))
    with pytest.raises(ChoiceError, match=r"calls `no_such_function`.*\[missing-symbol\]"):
        native.Loaded(calling("no_such_function"))
