"""A process in which data are read and checked, so that the server never waits for them."""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

from choicelang.dsl.diagnostics import ChoiceError

Value = TypeVar("Value")
PATIENCE = 1.0  # seconds for which a call that nobody awaits may go on; a new process takes about as long


class WorkerError(Exception):
    """The function failed other than with a `ChoiceError`, or its process ended."""


class Worker:
    """Runs functions one at a time. The process starts with the first, and ends when its input is closed."""

    def __init__(self) -> None:
        self._queue = ThreadPoolExecutor(1)
        self._process: subprocess.Popen[bytes] | None = None

    async def call(self, function: Callable[..., Value], *arguments: object) -> Value:
        """If this is cancelled, a call that goes on for long is ended with its process."""
        job = self._queue.submit(self._exchange, (function, arguments))
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(PATIENCE, lambda: self._kill() if job.running() else None)
            raise

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        self._kill()

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def _exchange(self, request: object) -> Any:
        if not self._process or self._process.poll() is not None:
            command = [sys.executable, "-P", "-m", __name__]  # -P: import nothing from the user's folder
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = self._process
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps(request))
            process.stdin.flush()
            value, failure = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            process.kill()
            raise WorkerError(f"its process ended with status {process.wait()}") from None
        if failure:
            raise failure if isinstance(failure, ChoiceError) else WorkerError(failure)
        return value


def private_streams() -> tuple[BinaryIO, BinaryIO]:
    """Take standard input and output for messages alone. Whatever a library prints goes to standard error."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams


def _serve() -> None:
    requests, replies = private_streams()
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, arguments = pickle.load(requests)
            try:
                reply: tuple[object, object] = (function(*arguments), None)
            except ChoiceError as mistake:
                reply = (None, mistake)
            except Exception as failure:
                reply = (None, f"{type(failure).__name__}: {failure}")
            replies.write(pickle.dumps(reply))
            replies.flush()


if __name__ == "__main__":
    _serve()
