import os
import signal
import subprocess
import sys
import time

import pytest

from treewright._runtime.threads import checkpoint, thread_map


def test_importing_loads_nothing_heavy():
    script = "import sys, treewright as tw; tw.load; print({'numba', 'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_ctrl_c_stops_every_thread(request):
    # A shell starts its background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    stopped = []

    def endless(index):
        try:
            if index:
                os.kill(os.getpid(), signal.SIGINT)
            for _ in range(2000):
                checkpoint()
                time.sleep(0.005)
        except BaseException:
            stopped.append(index)
            raise

    with pytest.raises(KeyboardInterrupt):
        thread_map(endless, [0, 1], 2)
    assert sorted(stopped) == [0, 1]


def test_a_workers_error_reaches_the_caller():
    assert thread_map(lambda x: 6 // x, [1, 2, 3], 2) == [6, 3, 2]
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda x: 6 // x, [1, 0, 3], 2)
