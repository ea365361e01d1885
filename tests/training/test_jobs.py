"""Jobs side by side, with work that needs no TensorFlow."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from coach import InputError
from coach.jobs import Job, LocalExecutor
from coach.parameters.imports import import_object
from coach.processes.pickling import pickle_naming_files

pytestmark = pytest.mark.slow


class Call(Job):
    def __init__(self, work, log=None, **settings):
        self.work, self.heard, self.log = work, [], [] if log is None else log
        vars(self).update(settings)

    def begin(self):
        self.log.append(("begin", self))
        return self.work

    def on_report(self, news):
        self.heard.append(news)
        return news == "enough"

    def end(self, outcome):
        self.log.append(("end", self))
        self.outcome = outcome


def run(*jobs, cores=1):
    with closing(LocalExecutor(cores)) as executor:
        executor.run(jobs)
    return [job.outcome for job in jobs]


def pid(report):
    print("my own output")
    return os.getpid()


def start_a_child(report):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    report((os.getpid(), child.pid), 1)


def wait_until_gone(pids):
    def is_gone(each):
        try:
            return psutil.Process(each).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    for _ in range(600):
        if all(map(is_gone, pids)):
            return
        time.sleep(0.1)
    pytest.fail(f"Some of {pids} are still running.")


def test_a_process_serves_jobs_of_one_kind_until_one_fails():
    def talk(report):
        return [report(news, 60) for news in ("more", "enough")]

    def refuse(report):
        raise InputError("not like that")

    jobs = Call(pid), Call(talk), Call(pid), Call(refuse), Call(pid), Call(pid, kind="other")
    first, talked, second, refused, third, fourth = run(*jobs)
    assert first.result == second.result
    assert len({first.result, third.result, fourth.result}) == 3
    assert (second.output, talked.output) == ("my own output\n", "")
    assert (jobs[1].heard, talked.result) == (["more", "enough"], [False, True])
    assert (refused.failure, refused.result) == ("not like that", None)
    wait_until_gone([first.result, third.result, fourth.result])


def test_a_process_that_has_grown_is_replaced(monkeypatch):
    def leak(report):
        sys.leaked = b"x" * 300_000_000
        return os.getpid()

    monkeypatch.setattr("coach.jobs.job_process.BYTES_FOR_A_PROCESS", 3e8)
    first, second, third = (outcome.result for outcome in run(Call(pid), Call(leak), Call(pid)))
    assert first == second != third


def test_jobs_fill_the_cores_and_are_drawn_only_when_there_is_room():
    log = []

    def jobs():
        for cores in (1, 1, 1, 2, 5, 1):
            assert in_use(log) < 2
            yield Call(pid, log, cores=cores)

    def in_use(events):
        return sum(job.cores * (1 if event == "begin" else -1) for event, job in events)

    with closing(LocalExecutor(2)) as executor:
        executor.run(jobs())
    loads = [in_use(log[: i + 1]) for i, (event, _) in enumerate(log) if event == "begin"]
    assert (loads[:2], loads[3:]) == ([1, 2], [2, 5, 1])
    assert loads[2] <= 2


def test_an_error_a_crash_and_a_hang_are_explained_and_leave_no_process():
    def segfault(report):
        start_a_child(lambda news, _: report(news, 60))
        ctypes.string_at(0)

    def hang(report):
        start_a_child(report)
        time.sleep(600)

    jobs = Call(lambda _: 1 / 0), Call(lambda _: os._exit(7)), Call(segfault), Call(hang)
    error, exited, crashed, hung = (outcome.failure for outcome in run(*jobs))
    assert error.endswith("ZeroDivisionError: division by zero")
    assert exited == "It crashed (exit status 7)."
    assert crashed.startswith("It crashed (Segmentation fault).")
    assert "in segfault" in crashed
    assert hung.startswith("It hung: no progress in 1 seconds.")
    assert "in hang" in hung
    wait_until_gone([*jobs[2].heard[0], *jobs[3].heard[0]])


def test_reports_keep_slow_work_from_counting_as_hung():
    def slow(report):
        for _ in range(15):
            report(None, 3)
            time.sleep(0.25)
        return "done"

    assert run(Call(slow, timeout=3))[0].result == "done"


PARENT = """
import time
from pathlib import Path
from contextlib import closing
from coach.jobs import LocalExecutor
from tests.training.test_jobs import Call, start_a_child

def work(report):
    try:
        start_a_child(lambda news, _: report(news, 600))
        time.sleep(600)
    finally:
        Path("cleaned").touch()

job = Call(work)
job.on_report = lambda news: print(*news, flush=True)
with closing(LocalExecutor(1)) as executor:
    executor.run([job])
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_work_cleans_up_and_ends_with_its_parent(python, number):
    parent = python("-c", PARENT)
    pids = list(map(int, parent.stdout.readline().split()))
    parent.send_signal(number)
    errors = parent.communicate()[1]
    wait_until_gone(pids)
    assert len(pids) == 2
    assert Path("cleaned").exists()
    assert ("KeyboardInterrupt" in errors) == (number == signal.SIGTERM)


def test_a_users_file_is_loaded_whole_unless_it_has_changed(in_tmp):
    source = "import os\nos.environ['LOADED_IN'] = str(os.getpid())\n"
    source += "def work(report): return os.environ['LOADED_IN'] == str(os.getpid())\n"
    Path("mine.py").write_text(source)
    work = import_object("mine.py:work")
    del os.environ["LOADED_IN"]
    assert run(Call(work))[0].result is True
    Path("mine.py").write_text(source + "# edited\n")
    assert "mine.py has changed" in run(Call(work))[0].failure


def test_what_cannot_travel_is_refused():
    with pytest.raises(InputError, match="cannot be sent"):
        pickle_naming_files(threading.Lock())
