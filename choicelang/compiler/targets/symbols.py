"""The outside functions that object code calls, such as `floor` and `__chkstk`.

llvmlite cannot list them, so the symbol table is read here. LLVM's loader takes 64-bit ELF, on Windows too, or Mach-O.
"""

import struct
from collections.abc import Iterator

_ELF_MAGIC = b"\x7fELF"
_ELF_SYMBOL_TABLE = 2  # SHT_SYMTAB
_MACH_O_HEADER_BYTES = 32
_MACH_O_SYMBOL_TABLE = 2  # LC_SYMTAB
_MACH_O_UNDEFINED = 1  # N_UNDF | N_EXT
_MADE_BY_THE_LOADER = {"_GLOBAL_OFFSET_TABLE_", ".TOC."}


def outside_symbols(code: bytes) -> set[str]:
    """The names that the code uses but does not define, as C spells them."""
    return set(_in_elf(code) if code.startswith(_ELF_MAGIC) else _in_mach_o(code)) - _MADE_BY_THE_LOADER


def _in_elf(code: bytes) -> Iterator[str]:
    headers, header_bytes, count = struct.unpack_from("=40xQ10xHH", code)
    sections = [struct.unpack_from("=4xI16xQQI", code, headers + at * header_bytes) for at in range(count)]
    for kind, start, size, names_section in sections:
        if kind == _ELF_SYMBOL_TABLE:
            names = sections[names_section][1]
            for name, section in struct.iter_unpack("=I2xH16x", code[start : start + size]):
                if name and not section:
                    yield _text_at(code, names + name)


def _in_mach_o(code: bytes) -> Iterator[str]:
    (commands,) = struct.unpack_from("=16xI", code)
    position = _MACH_O_HEADER_BYTES
    for _ in range(commands):
        kind, size = struct.unpack_from("=II", code, position)
        if kind == _MACH_O_SYMBOL_TABLE:
            start, count, names = struct.unpack_from("=8xIII", code, position)
            entry = struct.Struct("=IB11x")
            for name, flags in entry.iter_unpack(code[start : start + count * entry.size]):
                if flags == _MACH_O_UNDEFINED:
                    yield _text_at(code, names + name).removeprefix("_")
        position += size


def _text_at(code: bytes, start: int) -> str:
    return code[start : code.index(b"\0", start)].decode()
