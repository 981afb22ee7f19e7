"""Working in a forked process, such as a worker of `multiprocessing.Pool`.

If its parent had used polars, it has polars' thread pools without their threads, and would wait for them for ever.
Pickling still works there, so it sends each call to a fresh process of its own.
"""

import io
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from choicelang.dsl.diagnostics import error

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")
Class = TypeVar("Class", bound=type)

PROBE_SECONDS = 1.0  # Where a working polars takes longer, the only cost is a process that was not needed.
FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags of a process
SPAWN = 'start workers with `multiprocessing.get_context("spawn")`'
_IMPORTED_BY = os.getpid()


def fork_safe(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Decorate a function that uses polars, so that it works in a forked process too."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        if polars_is_stuck():
            return _fresh_process(os.getpid()).call(guarded, arguments, options)
        return function(*arguments, **options)

    return guarded


def fork_safe_methods(owner: Class) -> Class:
    """Decorate each public method of a class with `fork_safe`."""
    for name, member in list(vars(owner).items()):
        if callable(member) and not name.startswith("_"):
            setattr(owner, name, fork_safe(member))
    return owner


@fork_safe
def call_fork_safe(function: Callable[[Any], Outcome], item: object) -> Outcome:
    """`function(item)`, as a job for a pool whose workers may be forked."""
    return function(item)


def polars_is_stuck() -> bool:
    return _is_stuck(os.getpid())


@cache
def _is_stuck(process: int) -> bool:
    """Polars does not tell whether its threads are there, so they are given a little work."""
    if "polars" not in sys.modules or not _is_forked(process):
        return False
    probe = threading.Thread(target=_use_polars, daemon=True)
    probe.start()
    probe.join(PROBE_SECONDS)
    return probe.is_alive()


def _use_polars() -> None:
    import polars as pl

    pl.scan_csv(b"a\n2\n1\n").collect().to_series().sort()


def _is_forked(process: int) -> bool:
    """Whether this process is a fork, also one made before this package was imported."""
    if process != _IMPORTED_BY:
        return True
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
        return True
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & FORKED_WITHOUT_EXEC)
    return False


class FreshProcess:
    """A new interpreter that makes calls for this one, and ends when this one does.

    It is no child of `multiprocessing`, whose pool workers may not have any.
    """

    def __init__(self) -> None:
        import subprocess
        from multiprocessing import Pipe

        self._lock = threading.Lock()
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", f"import {__name__} as forks; forks.serve({theirs.fileno()})"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
            self._process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])

    def call(self, function: Callable[..., Outcome], arguments: tuple, options: dict[str, object]) -> Outcome:
        try:
            request = _pickled((Path.cwd(), function, arguments, options))
        except (pickle.PicklingError, TypeError) as failure:
            message = f"this process was forked after its parent used polars, and cannot pass on the call: {failure}"
            raise error("forked-process", None, message, SPAWN) from None
        raised, outcome, warned = pickle.loads(self._exchange(request))
        for warning in warned:
            warnings.warn(warning, stacklevel=3)
        if raised:
            raise outcome
        return outcome

    def _exchange(self, request: bytes) -> bytes:
        with self._lock:
            try:
                self._connection.send_bytes(request)
                return self._connection.recv_bytes()
            except BaseException as failure:  # also Ctrl-C, after which a reply would be taken for the next call's
                self._process.kill()
                _fresh_process.cache_clear()
                if isinstance(failure, EOFError | ConnectionError):
                    fix = "if memory ran out, use fewer workers"
                    raise error("worker-lost", None, "a worker process was killed", fix) from None
                raise


_reducers: dict[type, Callable[[Any], tuple]] = {}


def send_whole(kind: type, reducer: Callable[[Any], tuple]) -> None:
    """Have objects of this kind pickled so on their way to and from the fresh process, as `copyreg.pickle` does."""
    _reducers[kind] = reducer


def _pickled(value: object) -> bytes:
    """Polars uses its threads to pickle a frame that is in several chunks, so each column is made one chunk first."""
    import cloudpickle
    import polars as pl

    def refuse(frame: pl.LazyFrame) -> tuple:
        raise TypeError("a lazy frame must be collected before the fork")

    in_one_chunk: dict[type, Callable[[Any], Any]] = {
        pl.DataFrame: lambda frame: (pl.DataFrame, (frame.get_columns(),)),
        pl.Series: lambda series: series.rechunk().__reduce_ex__(pickle.DEFAULT_PROTOCOL),
        pl.LazyFrame: refuse,
    }

    class Pickler(cloudpickle.Pickler):
        dispatch_table = cloudpickle.Pickler.dispatch_table.new_child(in_one_chunk | _reducers)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


@cache
def _fresh_process(process: int) -> FreshProcess:
    return FreshProcess()


def serve(descriptor: int) -> None:
    """The fresh process's whole life: answer calls until the connection closes."""
    from multiprocessing.connection import Connection

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError):
        while True:
            connection.send_bytes(_reply(connection.recv_bytes()))


def _reply(request: bytes) -> bytes:
    """Whether the call raised, what it returned or raised, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            folder, function, arguments, options = pickle.loads(request)
            os.chdir(folder)
            return _pickled((False, function(*arguments, **options), [warning.message for warning in caught]))
        except Exception as failure:
            return _pickled((True, failure, [warning.message for warning in caught]))
