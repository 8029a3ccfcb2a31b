"""A pytest plugin: run the tests once to see what each reaches, then against each mutant."""

import gc
import mmap
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter, defaultdict
from contextlib import suppress
from enum import IntEnum

from _pytest.runner import runtestprotocol

CPU_SECONDS, WALL_SECONDS = 5, 120
"""For one test. Processor time ends a loop, and does not depend on what else the machine does."""


class Fate(IntEnum):
    SURVIVED = 0
    KILLED = 1
    BROKEN = 2
    LOOPED = -signal.SIGPROF
    HUNG = -signal.SIGALRM


class Trials:
    def __init__(self, mutants, folders, scratch, tell):
        self._tell = tell
        self._mutants, self._folders, self._scratch = mutants, tuple(map(str, folders)), scratch
        self._reach, self._seconds = defaultdict(set), {}
        self._forked, self._kills = False, Counter()
        self._place = memoryview(mmap.mmap(-1, 4)).cast("I")
        """Shared with the child, to tell which test it had come to."""

    def pytest_runtestloop(self, session):
        if session.testsfailed or not self._survey(session):
            return True
        gc.freeze()
        assert self._try(None, session.items[::25]) is Fate.SURVIVED, "a fork alone fails tests"
        for done, mutant in enumerate(self._mutants):
            if done % 250 == 0:
                print(f"{done} of {len(self._mutants)} mutants", file=sys.stderr)
            fate = self._try(mutant, tests := self._witnesses(mutant))
            assert fate is not Fate.BROKEN, (mutant.name, mutant.change)
            if fate is not Fate.SURVIVED:
                self._kills[mutant.name, tests[self._place[0]]] += 1
            self._tell(mutant, fate)
        return True

    def pytest_runtest_makereport(self, call):
        if self._forked and call.excinfo:
            os._exit(Fate.KILLED)

    def _survey(self, session):
        def trace(frame, *_):
            if not (file := frame.f_code.co_filename).startswith(self._folders):
                return None
            self._reach[file, frame.f_lineno].add(item)
            return trace

        for item in session.items:
            threading.settrace(trace)
            sys.settrace(trace)
            started = time.process_time()
            reports = runtestprotocol(item, nextitem=session)
            self._seconds[item] = time.process_time() - started
            sys.settrace(None)
            threading.settrace(None)
            if not all(report.passed for report in reports):
                return False
        return True

    def _witnesses(self, mutant):
        """The tests that reach it: first those that killed its neighbours, then its own noun's."""
        tests = set().union(*(self._reach[str(mutant.file), line] for line in mutant.lines))
        own = f"test_{mutant.file.name}"
        return sorted(
            tests,
            key=lambda test: (
                -self._kills[mutant.name, test],
                test.path.name != own,
                self._seconds[test],
            ),
        )

    def _try(self, mutant, tests):
        lasting = set(self._scratch.iterdir())
        if not (child := os.fork()):
            self._forked, tempfile.tempdir = True, str(self._scratch)
            os.setpgid(0, 0)
            try:
                if mutant:
                    mutant.install()
                for self._place[0], test in enumerate(tests):
                    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS + 2 * self._seconds[test])
                    signal.alarm(WALL_SECONDS)
                    runtestprotocol(test, log=False, nextitem=test.session)
            except BaseException:
                traceback.print_exc()
                os._exit(Fate.BROKEN)
            os._exit(Fate.SURVIVED)
        try:
            fate = Fate(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        finally:  # it exits without a teardown, and a fixture may have started a server
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        for left in set(self._scratch.iterdir()) - lasting:
            shutil.rmtree(left, ignore_errors=True)
        return fate
