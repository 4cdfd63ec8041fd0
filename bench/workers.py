"""One process for each library, which take turns at a case.

A worker reads commands, one to a line with tabs between the words, and answers each with a line:
  prepare EXPRESSION "NAME = INPUT"...   makes the inputs, and a loop around the expression
  run COUNT                              runs the loop, and waits for the device
  save PATH                              writes the last result as float64, and answers with its shape
  widen                                  evaluates the expression once on float64 inputs (the peers only)
  bytes                                  answers with the bytes of the inputs, and of the last result (tocha only)
  describe                               answers with the library's version

The worker called "limits" answers two other commands:
  move READ WRITTEN                      the least seconds in which that many bytes can be read and written
  flops                                  the most float32 operations a second
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time

import numpy

TURN_SECONDS = 0.05


def level_the_field(threads):
    os.environ.pop("OPENBLAS_CORETYPE", None)
    for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[variable] = str(threads)


def processor_clock(pid):
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return clock.value


def program(name: str, device: str) -> list[str]:
    if name == "limits":
        return [f"{os.environ['BUILD']}/bench/limits"] if device == "cpu" else [os.environ["LUA"], "bench/limits.lua"]
    if name == "tocha":
        return [os.environ["LUA"], "bench/worker.lua"]
    return [sys.executable, "bench/worker.py", "numpy" if name == "numpy" else "torch"]


class Worker:
    def __init__(self, name, options, command=None):
        self.name = name
        command = command or [*program(name, options.device), options.device, str(options.threads)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.clock = processor_clock(self.process.pid) if options.cpu_time else time.CLOCK_MONOTONIC

    def close(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def turn(self):
        """Between its turns a worker is stopped, because idle OpenMP threads spin and would slow the next one."""
        self.process.send_signal(signal.SIGCONT)
        yield
        self.process.send_signal(signal.SIGSTOP)

    def ask(self, *words):
        with contextlib.suppress(BrokenPipeError):
            print(*words, sep="\t", file=self.process.stdin)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"bench: {self.name} failed at: {' '.join(map(str, words))}")
        return answer.strip()

    def seconds(self, count):
        start = time.clock_gettime(self.clock)
        self.ask("run", count)
        return time.clock_gettime(self.clock) - start

    def prepare(self, case):
        """Returns how many rounds of the loop fill a turn."""
        self.ask("prepare", case.spellings()[self.name], *(f"{name} = {text}" for name, text in case.inputs.items()))
        self.ask("run", 2)
        count = 1
        while (elapsed := self.seconds(count)) < TURN_SECONDS / 4:
            count *= 4
        return max(4, round(count * TURN_SECONDS / elapsed))

    def result(self):
        with tempfile.NamedTemporaryFile() as file:
            shape = [int(size) for size in self.ask("save", file.name).split()]
            return numpy.fromfile(file.name).reshape(shape)


def agree(case, ours, theirs):
    if ours.shape != theirs.shape:
        return False
    if case.normal:
        return all(max(abs(x.mean()), abs(x.std() - 1)) < 6 / x.size**0.5 for x in (ours, theirs))
    return bool(numpy.abs(ours - case.positions - theirs).max() <= case.tolerance * numpy.abs(theirs).max())


def time_case(case, workers, turns):
    """Each library's best time for one evaluation, and the peers whose results differ from tocha's."""
    counts, results, times = {}, {}, {worker.name: [] for worker in workers}
    for worker in workers:
        with worker.turn():
            counts[worker] = worker.prepare(case)
            if case.widened and worker.name != "tocha":
                worker.ask("widen")
            results[worker.name] = worker.result()
    for _ in range(turns):
        for worker, count in counts.items():
            with worker.turn():
                worker.ask("run", count // 8 + 1)  # brings the inputs back into the caches
                times[worker.name].append(worker.seconds(count) / count)
    ours = results.pop("tocha")
    differing = [name for name, theirs in results.items() if not agree(case, ours, theirs)]
    return {name: min(each) for name, each in times.items()}, differing
