import os
import signal
import threading

import pytest

from sane.training.process import Process
from sane.training.workers import Workers


def test_a_process_returns_results_and_errors_and_ignores_printing():
    process = Process(threads=1)
    try:
        assert process.call(lambda text: print(text) or os.getpid(), "noise") != os.getpid()
        with pytest.raises(ZeroDivisionError):
            process.call(lambda: 1 / 0)
        with pytest.raises(ChildProcessError):
            process.call(os._exit, 1)
    finally:
        process.close()


def test_a_job_that_kills_every_process_that_it_runs_in_fails_and_the_worker_is_replaced():
    parent, both = os.getpid(), threading.Barrier(2, timeout=120)

    def job(task):
        both.wait()  # so that each worker takes one
        try:
            return workers.delegate(task)
        except MemoryError:
            return "killed"

    def die_if_child(context):
        return context if os.getpid() == parent else os.kill(os.getpid(), signal.SIGKILL)

    with Workers(2, processes=1) as workers:
        workers.context = "alive"
        assert sorted(workers.map(job, [die_if_child] * 2)) == ["alive", "killed"]
        assert len(set(workers.map(job, [lambda _: os.getpid()] * 2))) == 2
