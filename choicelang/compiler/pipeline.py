"""From graphs to machine code: every stage, in order."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from choicelang.compiler.graph.cholesky import factored_outside
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.outline import Outline, Precedents
from choicelang.compiler.passes.lookups import with_lookups
from choicelang.compiler.passes.regrouping import gather_terms
from choicelang.compiler.passes.signature import Output, Signature
from choicelang.compiler.passes.size_terms import SizeTerm, without_size_terms
from choicelang.compiler.targets.cache import Compiled, KernelSource, cached_kernel

_signatures = Precedents[Signature]()


def compile_kernel(
    outputs: Sequence[Output],
    gradient: bool = False,
    regroup: bool = True,
    reuse: bool = False,
    panel: Panel | None = None,
) -> tuple[Signature, Compiled, list[SizeTerm]]:
    """The signature that says what a kernel takes, its code, and the terms that its caller works out for each run.

    Sums that are already gathered need no `regroup`. Size terms are taken out only if there is a `panel`.
    """
    outline = Outline(*(output.node for output in outputs))
    summed_axes = tuple(
        tuple(outline.axes.index(axis) for axis in outline.axes if axis in one.summed) for one in outputs
    )
    options = gradient, regroup, reuse, summed_axes
    size_terms: list[SizeTerm] = []  # they need a large axis, and a graph with one has no precedent
    if precedent := _signatures.find(outline, options):
        earlier, signature = precedent[0], copy(precedent[1])
        carried = earlier.carried_over(signature.data.values(), outline)
        signature.data = {name: carried[node] for name, node in signature.data.items()}
    else:
        signature, size_terms = _signature(outputs, gradient, regroup, reuse, panel)
        _signatures.keep(outline, options, signature)

    def generate() -> KernelSource:
        from choicelang.compiler.passes.jamming import jammed
        from choicelang.compiler.passes.staging import staged
        from choicelang.compiler.targets.source import printed

        procedure = staged(signature)  # put each node in its loop, and add the reverse sweep
        source = printed(procedure)  # as numba source
        if (unrolled := jammed(procedure.body)) == procedure.body:  # quicker to run, but harder to read
            return source
        return source._replace(unrolled=printed(replace(procedure, body=unrolled)).text)

    compiled = cached_kernel(signature.structure, generate)  # generate and compile, unless it is in the cache
    return signature, compiled, size_terms


def _signature(
    outputs: Sequence[Output], gradient: bool, regroup: bool, reuse: bool, panel: Panel | None
) -> tuple[Signature, list[SizeTerm]]:
    roots, factoring = factored_outside(*(output.node for output in outputs))  # leave Cholesky factors to the caller
    if regroup:
        roots = gather_terms(*roots)  # sums become coefficients times data
    size_terms: list[SizeTerm] = []
    if panel:
        roots[0], size_terms = without_size_terms(roots[0], panel)  # once for each zone, not for each task
    roots = [with_lookups(root) for root in roots]  # tables of many alternatives stay tables
    outputs = [replace(output, node=root) for output, root in zip(outputs, roots, strict=True)]
    return Signature(outputs, gradient, factoring, reuse), size_terms  # take the data out
