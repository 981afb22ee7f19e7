import subprocess
import sys

import pytest

PROGRAM = """
import atexit, threading
from choicelang.cli.garbage import exit_without_teardown

def last_work():
    threading.main_thread().join()
    print("thread", end=" ")

with exit_without_teardown():
    atexit.register(print, "handler", end="")
    threading.Thread(target=last_work).start()
    raise {}
"""


@pytest.mark.parametrize(("ending", "status"), [("SystemExit(0)", 0), ("SystemExit(3)", 3), ("ValueError", 1)])
def test_a_quick_exit_loses_no_work_and_keeps_its_status(ending, status):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(ending)], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "thread handler")
