"""A kernel's memory: arrays at an address or on the stack, in C order and without bounds checks."""

import math
import operator

from llvmlite import ir

from choicelang.compiler.targets.lanes.numba_core import helpers
from choicelang.compiler.targets.lanes.numba_core.types import (
    INTEGERS,
    OUTPUT,
    PACKED,
    SHARED,
    TEXT,
    Integer,
    Lanes,
    Nothing,
)
from choicelang.compiler.targets.lanes.operations import define
from choicelang.compiler.targets.lanes.vector import (
    CACHE_LINE,
    DOUBLE,
    DOUBLES,
    INT32,
    INT64,
    broadcast,
    call,
)
from choicelang.compiler.targets.llvmlite_private import addresses_at, repeated
from choicelang.compiler.targets.width import LANES

ALIGNMENT = 8  # all that is promised of an address
LONGEST_LIST = 30  # Python calls a function of more arguments in another way
EVERY_LANE = repeated(ir.VectorType(ir.IntType(1), LANES), 1)


def integers(builder: ir.IRBuilder, address: ir.Value, *extents: ir.Value) -> ir.Value:
    """Integers to read and write. Here and below, the extents are all but the first."""
    return _array_at(builder, INT64, address, extents)


def text(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """Bytes to read, each as an integer."""
    return _array_at(builder, ir.IntType(8), address, ())


def shared(builder: ir.IRBuilder, address: ir.Value, *extents: ir.Value) -> ir.Value:
    """Doubles to read, each into all the lanes."""
    return _array_at(builder, DOUBLE, address, extents)


def output(builder: ir.IRBuilder, address: ir.Value, *extents: ir.Value) -> ir.Value:
    """Doubles to read into all the lanes, and to write from the first."""
    return _array_at(builder, DOUBLE, address, extents)


def packed(builder: ir.IRBuilder, address: ir.Value, *extents: ir.Value) -> ir.Value:
    """Lanes to read and write."""
    return _array_at(builder, DOUBLES, address, extents)


def local(builder: ir.IRBuilder, *extents: ir.Value) -> ir.Value:
    """Lanes on the stack, at first undefined. All the extents are given."""
    return _array_on_stack(builder, DOUBLES, extents)


def local_uniform(builder: ir.IRBuilder, *extents: ir.Value) -> ir.Value:
    """The same for doubles, which are read and written as an `output`'s are."""
    return _array_on_stack(builder, DOUBLE, extents)


def listed(builder: ir.IRBuilder, *numbers: ir.Value) -> ir.Value:
    """These integers, to read. LLVM knows them, and so folds what is read at a known place."""
    kind = ir.ArrayType(INT64, len(numbers))
    memory = ir.GlobalVariable(builder.module, kind, builder.module.get_unique_name("listed"))
    memory.initializer = kind(_literal(numbers))
    memory.global_constant = True
    memory.linkage = "private"
    return helpers.pack_struct(builder, [builder.gep(memory, [INT64(0), INT64(0)], inbounds=True)])


def clear(builder: ir.IRBuilder, array: ir.Value, count: ir.Value) -> None:
    """Zero the first `count` entries along the first extent."""
    start, *extents = helpers.unpack_tuple(builder, array)
    for extent in extents:
        count = builder.mul(count, extent)
    with helpers.for_range(builder, count) as loop:
        builder.store(start.type.pointee(None), builder.gep(start, [loop.index], inbounds=True), align=ALIGNMENT)


def line(builder: ir.IRBuilder, array: ir.Value, *indexes: ir.Value) -> ir.Value:
    """The entries along the last extent, given all the other indexes."""
    start = _entry(builder, array, helpers.pack_array(builder, [*indexes, INT64(0)]))
    return helpers.pack_struct(builder, [start])


def gather(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    """For each lane, that lane of the entry it names."""
    return _gathered(builder, _lane_addresses(builder, array, index))


def look_up(builder: ir.IRBuilder, array: ir.Value, *indexes: ir.Value) -> ir.Value:
    """For each lane, the entry that its indexes name in an array that all lanes share. It has under 2^31 entries."""
    start, *extents = helpers.unpack_tuple(builder, array)
    offset, *inner = indexes
    for extent, index in zip(extents, inner, strict=True):
        offset = builder.fadd(builder.fmul(offset, broadcast(builder, builder.sitofp(extent, DOUBLE))), index)
    return _gathered(builder, addresses_at(builder, start, builder.fptosi(offset, ir.VectorType(INT32, LANES)), DOUBLE))


def scatter(builder: ir.IRBuilder, array: ir.Value, index: ir.Value, value: ir.Value) -> None:
    """Add each lane to that lane of the entry it names."""
    addresses = _lane_addresses(builder, array, index)
    total = builder.fadd(_gathered(builder, addresses), value)
    name = f"llvm.masked.scatter.v{LANES}f64.v{LANES}p0"
    call(builder, name, ir.VoidType(), total, addresses, INT32(ALIGNMENT), EVERY_LANE)


def _gathered(builder: ir.IRBuilder, addresses: ir.Value) -> ir.Value:
    name = f"llvm.masked.gather.v{LANES}f64.v{LANES}p0"
    return call(builder, name, DOUBLES, addresses, INT32(ALIGNMENT), EVERY_LANE, DOUBLES(ir.Undefined))


def _lane_addresses(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    offsets = ir.VectorType(INT32, LANES)
    entries = builder.mul(builder.fptosi(index, offsets), repeated(offsets, LANES))
    start = builder.bitcast(builder.extract_value(array, 0), DOUBLE.as_pointer())
    return addresses_at(builder, start, builder.add(entries, offsets(list(range(LANES)))), DOUBLE)


def _array_at(builder: ir.IRBuilder, element: ir.Type, address: ir.Value, extents: tuple[ir.Value, ...]) -> ir.Value:
    return helpers.pack_struct(builder, [builder.inttoptr(address, element.as_pointer()), *extents])


def _array_on_stack(builder: ir.IRBuilder, element: ir.Type, extents: tuple[ir.Value, ...]) -> ir.Value:
    memory = helpers.alloca_once(builder, ir.ArrayType(element, math.prod(_literal(extents))))
    memory.align = CACHE_LINE
    return helpers.pack_struct(builder, [builder.gep(memory, [INT64(0), INT64(0)], inbounds=True), *extents[1:]])


def _literal(numbers: tuple[ir.Value, ...]) -> list[int]:
    if not all(isinstance(number, ir.Constant) for number in numbers):
        raise helpers.TypingError("the extents of a local array, and the entries of a list, must be literal integers")
    return [number.constant for number in numbers]


def _entry(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    start, *extents = helpers.unpack_tuple(builder, array)
    offset, *inner = helpers.unpack_tuple(builder, index) if extents else [index]
    for extent, position in zip(extents, inner, strict=True):
        offset = builder.add(builder.mul(offset, extent, flags=["nsw"]), position, flags=["nsw"])
    return builder.gep(start, [offset], inbounds=True)


def _read(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    value = builder.load(_entry(builder, array, index), align=ALIGNMENT)
    return broadcast(builder, value) if value.type == DOUBLE else value


def _write(builder: ir.IRBuilder, array: ir.Value, index: ir.Value, value: ir.Value) -> None:
    entry = _entry(builder, array, index)
    if entry.type.pointee == DOUBLE:
        value = builder.extract_element(value, INT32(0))
    builder.store(value, entry, align=ALIGNMENT)


for constructor, arrays in {integers: INTEGERS, shared: SHARED, output: OUTPUT, packed: PACKED}.items():
    for array in arrays:
        index = Integer if array.rank == 1 else helpers.UniTuple(Integer, array.rank)
        define(constructor, [Integer] * array.rank, array, constructor)
        define(operator.getitem, [array, index], Integer if constructor is integers else Lanes, _read)
        if constructor is integers:
            define(operator.setitem, [array, index, Integer], Nothing, _write)
        if constructor in (output, packed):
            define(operator.setitem, [array, index, Lanes], Nothing, _write)
            define(clear, [array, Integer], Nothing, clear)
for array in PACKED:
    define(local, [Integer] * array.rank, array, local)
for array in OUTPUT:
    define(local_uniform, [Integer] * array.rank, array, local_uniform)
for count in range(1, LONGEST_LIST + 1):
    define(listed, [Integer] * count, INTEGERS[0], listed)
for array in PACKED[1:]:
    define(line, [array] + [Integer] * (array.rank - 1), PACKED[0], line)
for array in SHARED:
    define(look_up, [array] + [Lanes] * array.rank, Lanes, look_up)
define(text, [Integer], TEXT, text)
define(operator.getitem, [TEXT, Integer], Integer, lambda builder, *place: builder.zext(_read(builder, *place), INT64))
define(gather, [PACKED[0], Lanes], Lanes, gather)
define(scatter, [PACKED[0], Lanes, Lanes], Nothing, scatter)
