"""Standard output and error that are UTF-8 on every system, and whose failure does not stop a command's work."""

import errno
import io
import os
import sys
from typing import Any, TextIO

BROKEN_PIPE = 141  # as a shell reports a program that SIGPIPE ended


class TolerantFile(io.RawIOBase):
    """Writes to a descriptor until that fails, and then keeps the `failure`. None stands for a closed one."""

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = descriptor
        self.failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return super().fileno() if self._descriptor is None else self._descriptor

    def write(self, data: Any) -> int:
        if self.failure is None and len(data):
            try:
                if self._descriptor is None:
                    raise OSError(errno.EBADF, "it is closed")
                return os.write(self._descriptor, data)
            except OSError as failure:
                self.failure = failure
        return len(data)


def tolerant(stream: TextIO | None) -> tuple[TextIO, TolerantFile]:
    """The stream to use in place of a standard one, and the file that knows whether it failed."""
    file = TolerantFile(None if stream is None else stream.fileno())
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():  # A terminal knows its own encoding.
        stream.reconfigure(errors="backslashreplace")
        return stream, file
    return io.TextIOWrapper(io.BufferedWriter(file), "utf-8", "backslashreplace", line_buffering=True), file


def exit_status(output: TolerantFile) -> int:
    """0 if all that was printed has arrived. A reader that left early, such as `head`, needs no message."""
    sys.stdout.flush()
    if output.failure is None:
        return 0
    if isinstance(output.failure, BrokenPipeError):
        return BROKEN_PIPE
    print(f"error: cannot write to standard output: {output.failure.strerror} [unwritable-file]", file=sys.stderr)
    return 1
