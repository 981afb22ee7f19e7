"""From graphs to machine code: every stage, in order."""

from collections.abc import Sequence
from dataclasses import replace

from choicelang.compiler.graph.cholesky import factored_outside
from choicelang.compiler.passes.lookups import with_lookups
from choicelang.compiler.passes.regrouping import gather_terms
from choicelang.compiler.passes.signature import Output, Signature
from choicelang.compiler.targets.cache import Compiled, KernelSource, cached_kernel


def compile_kernel(
    outputs: Sequence[Output], gradient: bool = False, regroup: bool = True, reuse: bool = False
) -> tuple[Signature, Compiled]:
    """The signature that says what a kernel takes, and its code. Sums that are already gathered need no `regroup`."""
    roots, factoring = factored_outside(*(output.node for output in outputs))  # leave Cholesky factors to the caller
    if regroup:
        roots = gather_terms(*roots)  # sums become coefficients times data
    roots = [with_lookups(root) for root in roots]  # tables of many alternatives stay tables
    outputs = [replace(output, node=root) for output, root in zip(outputs, roots, strict=True)]
    signature = Signature(outputs, gradient, factoring, reuse)  # take the data out

    def generate() -> KernelSource:
        from choicelang.compiler.passes.staging import staged
        from choicelang.compiler.targets.source import printed

        procedure = staged(signature)  # put each node in its loop, and add the reverse sweep
        return printed(procedure)  # as numba source

    return signature, cached_kernel(signature.structure(), generate)  # generate and compile, unless it is in the cache
