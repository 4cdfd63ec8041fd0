"""The rows that run whole programs, each in a process of its own."""

import contextlib
import io
import os
import re
import subprocess
import sys
import time

LUA = os.environ["LUA"]
STATUS = 'print(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))'


def output(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"bench: this failed: {' '.join(command)}")
    return done.stdout


def timed_lines(command: list[str], count: int) -> list[tuple[float, str]]:
    """For a script that reads a line before each of `count` steps and prints one after it: their times and lines."""
    steps = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        lines = io.BufferedReader(process.stdout)
        with contextlib.suppress(BrokenPipeError):
            for _ in range(count):
                start = time.perf_counter()
                process.stdin.write(b"\n")
                line = lines.readline().decode()
                steps.append((time.perf_counter() - start, line))
    if process.returncode:
        sys.exit(f"bench: this failed: {' '.join(command)}")
    return steps


def cost_of(chunk):
    """The least milliseconds, and the megabytes, of an interpreter that runs the chunk."""
    times = []
    for _ in range(20):
        start = time.perf_counter()
        kilobytes = int(output(LUA, "-e", chunk, "-e", STATUS))
        times.append(time.perf_counter() - start)
    return min(times) * 1e3, kilobytes / 1024


def require(report, _options):
    """The figures are those of the whole process, with the interpreter's own share."""
    milliseconds, megabytes = cost_of('require "tocha"')
    report.bounded("require: time", milliseconds, 20, "ms")
    report.bounded("require: memory", megabytes, 20, "MB")


def memory(report, options):
    if options.device != "cpu":
        return
    for mode, slowdown in ("generational", 1.5), ("incremental", 3.5):
        runs = {0: [], 100: []}
        for _ in range(options.runs):
            for ballast, figures in runs.items():
                figures.append([float(word) for word in output(LUA, "bench/memory.lua", mode, str(ballast)).split()])
        peak = {ballast: max(megabytes for megabytes, _ in figures) for ballast, figures in runs.items()}
        seconds = {ballast: min(elapsed for _, elapsed in figures) for ballast, figures in runs.items()}
        report.bounded(f"memory, {mode}: peak", peak[0], 100, "MB")
        report.bounded(f"memory, {mode}, tables: peak", peak[100], 160, "MB")
        report.bounded(f"memory, {mode}, tables: time", seconds[100] / seconds[0], slowdown, "x")
    ratio = min(float(output(LUA, "bench/warm_loop.lua")) for _ in range(options.runs))
    report.bounded("memory, after training: time over freeing by hand", ratio, 1.4, "x")


def nearest_neighbours(report, options):
    flags = ["--device", options.device, "--answers", *(["--limit", str(options.limit)] if options.limit else [])]
    scripts = {
        "tocha": [LUA, "examples/nearest_neighbours.lua"],
        "torch": [sys.executable, "bench/nearest_neighbours.py"],
    }
    times, answers = {name: [] for name in scripts}, {}
    for _ in range(options.runs):
        for name, script in scripts.items():
            printed = dict(re.findall(r"^(answers|time) +(.*?)(?: s)?$", output(*script, *flags), re.MULTILINE))
            times[name].append(max(float(printed["time"]), 0.01))  # the Lua script's clock counts hundredths
            answers[name] = printed["answers"]
    differing = [] if answers["tocha"] == answers["torch"] else ["torch"]
    best = {name: min(each) for name, each in times.items()}
    limit = None if options.limit else options.limits.of(flops=2 * 10000 * 60000 * 784)
    report.race("nearest neighbours", best, {"torch": 0.9}, differing, limit)
