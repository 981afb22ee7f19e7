"""Everything that goes behind llvmlite's public interface."""

import llvmlite.binding as llvm
from llvmlite import ir


def repeated(kind: ir.VectorType, number: float) -> ir.Constant:
    """A constant vector in LLVM's short form, which is much quicker to print and parse than a list of lanes."""
    constant = ir.FormattedConstant(kind, "")
    constant.constant = f"splat ({kind.element(number)})"
    return constant


def addresses_at(builder: ir.IRBuilder, start: ir.Value, offsets: ir.Value, element: ir.Type) -> ir.Value:
    """A vector of addresses. llvmlite does not know that many offsets give many addresses."""
    addresses = builder.gep(start, [offsets], source_etype=element)
    addresses.type = ir.VectorType(start.type, offsets.type.count)
    return addresses


def keep_loops(function: ir.Function) -> None:
    """Stop LLVM from turning loops into calls such as `memset`. llvmlite does not know this attribute."""
    set.add(function.attributes, '"no-builtins"')


def unrolled_only_in_full(jump: ir.Instruction) -> None:
    """Stop LLVM from unrolling the loop that this jump closes, unless its length is known.

    The description of a loop refers to itself, which llvmlite has no way to say.
    """
    module = jump.module
    option = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    description = module.add_metadata([str(len(module.metadata))])
    description.operands = description, option
    jump.set_metadata("llvm.loop", description)


def dispose(passes: llvm.ModulePassManager) -> None:
    """Free a pass manager. llvmlite's `close` finds the empty method of another base class, and leaks it."""
    llvm.NewPassManager._dispose(passes)
    passes.detach()
