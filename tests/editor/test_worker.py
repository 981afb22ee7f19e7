import asyncio
import os
import time

import pytest

from choicelang.editor import worker
from choicelang.editor.worker import Worker, WorkerError


def with_worker(steps):
    own = Worker()
    try:
        asyncio.run(steps(own))
    finally:
        own.close()


def test_failures_are_reported_and_the_next_call_works():
    async def steps(own):
        assert await own.call(print, "not a reply") is None
        with pytest.raises(WorkerError, match="ValueError"):
            await own.call(int, "x")
        with pytest.raises(WorkerError, match="status 3"):
            await own.call(os._exit, 3)
        assert await own.call(int, "2") == 2

    with_worker(steps)


def test_a_long_call_that_nobody_awaits_does_not_hold_up_the_next(monkeypatch):
    monkeypatch.setattr(worker, "PATIENCE", 0)

    async def steps(own):
        first = await own.call(os.getpid)
        endless = asyncio.create_task(own.call(time.sleep, 600))
        await asyncio.sleep(0)
        while own._queue._work_queue.qsize():  # until it has begun
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        endless.cancel()
        assert await own.call(os.getpid) != first

    with_worker(steps)
