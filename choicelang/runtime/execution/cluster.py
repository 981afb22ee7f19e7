"""Workers on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from choicelang.dsl.diagnostics import ChoiceWarning, error, warning
from choicelang.runtime.execution.workers import Item, Workers

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(scheduler: object) -> Iterator[Workers]:
    """`scheduler` is an address, or a client."""
    try:
        import distributed
    except ImportError:
        raise error(
            "no-dask", None, "a cluster needs Dask", 'install it with `pip install "dask[distributed]"`'
        ) from None
    try:
        own = not isinstance(scheduler, distributed.Client)
        client: Any = (
            distributed.Client(str(scheduler), timeout=CONNECT_SECONDS, set_as_default=False) if own else scheduler
        )
    except (OSError, ValueError) as failure:
        fix = "give the address that `dask scheduler` prints"
        raise error("no-scheduler", None, f"cannot reach a scheduler at `{scheduler}`: {failure}", fix) from None
    executor = client.get_executor(pure=False)
    try:
        for worker, found in client.run(version, "choicelang", on_error="return").items():
            if found != version("choicelang") and not isinstance(found, OSError):  # a lost worker gets no jobs
                message = f"the worker {worker} does not have choicelang {version('choicelang')}"
                raise error("worker-version", None, message, "install the same version on every worker")
        # A submitted value, unlike a scattered one, is made again if the worker that holds it is lost.
        yield Workers(
            executor,
            lambda: max(1, sum(client.nthreads().values())),
            lambda function: client.submit(_same, function, pure=False),
            _watch_for_workers(client),
        )
    except distributed.KilledWorker:
        message = "one job ended several workers in turn"
        raise error("worker-lost", None, message, "give the workers more memory") from None
    except (distributed.comm.CommClosedError, CancelledError):
        raise error("no-scheduler", None, "the connection to the scheduler was lost") from None
    finally:
        executor.shutdown(wait=False)
        if own:
            client.close()


def _watch_for_workers(client: Any) -> Callable[[], None]:
    """Warn once each time the cluster is found empty. That is no error, since workers may be queueing for a machine."""
    was_empty = False

    def watch() -> None:
        nonlocal was_empty
        is_empty = not client.nthreads()
        if is_empty and not was_empty:
            message = f"the scheduler at {client.scheduler.address} has no workers; waiting for one"
            fix = f"start one with `dask worker {client.scheduler.address}`, or stop with Ctrl-C"
            warnings.warn(ChoiceWarning(warning("no-workers", None, message, fix)), stacklevel=1)
        was_empty = is_empty

    return watch


def _same(value: Item) -> Item:
    return value
