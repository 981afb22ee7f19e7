"""From a kernel's source to object code, and from object code to a call. Only the first needs numba."""

import ctypes
import os
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from choicelang.compiler.targets.symbols import outside_symbols
from choicelang.dsl.diagnostics import error

ENTRY = "kernel"
PROTOTYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Processor(NamedTuple):
    triple: str
    name: str
    features: str


def host_processor() -> Processor:
    """This machine's processor, or the one that NUMBA_CPU_NAME and NUMBA_CPU_FEATURES describe."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    host = _host()
    if features is None:
        features = "" if name else host.features  # a name implies its own features
    return Processor(host.triple, name or host.name, features)


@cache
def _host() -> Processor:
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def object_code(source: str, processor: Processor) -> bytes:
    """Compile the function `kernel` of a generated module."""
    machine = target_machine(processor)
    return bytes(machine.emit_object(optimised_module(source, processor, machine)))


def optimised_module(source: str, processor: Processor, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    from choicelang.compiler.targets.lanes.numba_core.lowering import llvm_text
    from choicelang.compiler.targets.llvmlite_private import dispose

    namespace: dict[str, Any] = {}
    exec(compile(source, "<kernel>", "exec"), namespace)
    text = llvm_text(namespace[ENTRY], processor.features.split(","))
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = processor.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    dispose(passes)
    return module


def target_machine(processor: Processor) -> llvm.TargetMachine:
    _initialise()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, jit=True)


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()


class Loaded:
    """Object code in executable memory, which is freed when this is."""

    def __init__(self, code: bytes) -> None:
        machine = target_machine(host_processor())
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        _check_symbols(code)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address = self._engine.get_function_address(ENTRY)
        self._function = PROTOTYPE(self.address)

    def __call__(self, arguments_address: int, first: int, last: int) -> None:
        """Other Python threads run meanwhile."""
        self._function(arguments_address, first, last)


def _check_symbols(code: bytes) -> None:
    """Refuse code that calls a function which this process lacks, for LLVM would crash on it.

    LLVM searches the process only once an engine exists.
    """
    if missing := sorted(name for name in outside_symbols(code) if not llvm.address_of_symbol(name)):
        names = ", ".join(f"`{name}`" for name in missing)
        message = f"the compiled model calls {names}, which none of the libraries in this Python provides"
        fix = f"use another build of Python, and report this message with the system: {llvm.get_process_triple()}"
        raise error("missing-symbol", None, message, fix)
