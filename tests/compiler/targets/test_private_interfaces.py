"""What is assumed of numba and llvmlite beyond their public interfaces. These fail first when one of them changes."""

import re
from pathlib import Path

import llvmlite.binding as llvm
import numba
from llvmlite import ir

import choicelang
from choicelang.compiler.targets import llvmlite_private, native

PACKAGE = Path(choicelang.__file__).parent
DOUBLE, INT32 = ir.DoubleType(), ir.IntType(32)


def parsed(result, build):
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(result, [DOUBLE.as_pointer()]), "f")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(build(builder, *function.args))
    checked = llvm.parse_assembly(str(module))
    checked.verify()
    return str(checked)


def test_a_repeated_constant_is_the_list_of_its_lanes():
    kind = ir.VectorType(DOUBLE, 4)
    assert parsed(kind, lambda *_: llvmlite_private.repeated(kind, 0.1)) == parsed(kind, lambda *_: kind([0.1] * 4))


def test_many_offsets_give_many_addresses():
    offsets = ir.VectorType(INT32, 2)([0, 3])
    kind = ir.VectorType(DOUBLE.as_pointer(), 2)
    assert "ret <2 x ptr>" in parsed(kind, lambda *args: llvmlite_private.addresses_at(*args, offsets, DOUBLE))


CLEARING = """
from choicelang.compiler.targets.lanes import clear, packed

def kernel(arguments, first, last):
    clear(packed(arguments[0]), last)
"""


def test_a_loop_of_unknown_length_stays_one_loop():
    processor = native.host_processor()
    module = native.optimised_module(CLEARING, processor, native.target_machine(processor))
    module.verify()
    assert "memset" not in str(module)
    assert str(module).count("store <") == 1


def test_a_pass_manager_is_freed_once(monkeypatch):
    machine = native.target_machine(native.host_processor())
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()).getModulePassManager()
    freed, free = [], llvm.NewPassManager._dispose
    monkeypatch.setattr(llvm.NewPassManager, "_dispose", lambda manager: freed.append(free(manager)))
    llvmlite_private.dispose(passes)
    passes.close()
    assert len(freed) == 1


def test_numbas_version_is_in_the_file_that_the_cache_reads():
    assert numba.__version__ in Path(numba.__file__).with_name("_version.py").read_text()


def importers(library):
    pattern = re.compile(rf"^\s*(from|import) {library}\b", re.MULTILINE)
    return {path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text("utf-8"))}


def test_each_library_is_imported_in_one_place():
    assert {path.parent for path in importers("numba")} == {Path("compiler/targets/lanes/numba_core")}
    assert {path.parts[:2] for path in importers("llvmlite")} == {("compiler", "targets")}
