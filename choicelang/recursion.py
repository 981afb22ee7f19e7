"""Room to recurse over a deeply nested model.

Lowering, the passes and the checks recurse over expressions and graphs. Python's default limit serves ordinary models,
so it is raised only when a deep one turns up. It is not lowered again, since the limit is shared by all threads and
most of the work on a model is done later, on demand.
"""

import sys
import threading

FRAMES_PER_LEVEL = 7  # the most that any walk takes for one level of an expression or a graph
CALLERS_FRAMES = 300  # left for whatever leads up to a walk

_lock = threading.Lock()


def allow_depth(levels: int) -> None:
    """Make sure that something nested this many levels deep can be walked."""
    needed = CALLERS_FRAMES + FRAMES_PER_LEVEL * levels
    if needed > sys.getrecursionlimit():
        with _lock:
            sys.setrecursionlimit(max(needed, sys.getrecursionlimit()))
