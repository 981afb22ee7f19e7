"""Settings of the allocator and the garbage collector, for a process that is ours alone: a command, or a worker."""

import ctypes
import gc
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # the options of glibc's `mallopt`
MADV_HUGEPAGE = 14  # not every build of Python names it
LARGEST_REUSED = 32 * 2**20  # bytes of one array; glibc allows no more
MOST_KEPT = 128 * 2**20
OBJECTS_BETWEEN_COLLECTIONS = 50_000
MANY_MODULES = 100


def keep_freed_memory() -> None:
    """Have glibc keep the memory of freed arrays for the next ones, and start its heap on huge pages.

    By default it hands much of it back to the system, and mapping it again takes a tenth of a mixed model's fit.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        libc.mallopt(M_TRIM_THRESHOLD, MOST_KEPT)
        libc.mallopt(M_ARENA_MAX, 1)  # what one thread frees then serves the others; they allocate under the GIL
        libc.valloc.restype = ctypes.c_void_p
        size = ctypes.c_size_t(LARGEST_REUSED // 2)
        block = ctypes.c_void_p(libc.valloc(size))  # never touched, so it takes no memory until it is used again
        libc.madvise(block, size, MADV_HUGEPAGE)
        libc.free(block)


def collect_less_garbage() -> None:
    """Collect rarely, and never search what a burst of imports has made.

    Those objects live to the end, and searching them for cycles would cost a quarter of a small fit. Any garbage among
    them is kept too, but a process has only a few such bursts.
    """
    modules = len(sys.modules)

    def freeze_after_imports(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "start":
            if len(sys.modules) > modules + MANY_MODULES:
                gc.freeze()
            modules = len(sys.modules)

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    gc.callbacks.append(freeze_after_imports)
