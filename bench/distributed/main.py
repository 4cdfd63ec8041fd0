"""Times training and all_reduce on two processes of one thread, beside PyTorch on Gloo. Fails when results differ."""

import argparse
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile

FOLDER = os.path.dirname(__file__)

# The worker's name for it, the row's, and the target beside Gloo.
ROWS = [
    ("resnet", "a step of ResNet-18", 1.5),
    ("mlp", "a step of a small MLP", 3),
    ("4", "all_reduce of 4 bytes", 3),
    (str(64 << 20), "all_reduce of 64 MB", 1),
]
SCALING_TARGET = 1.8


def read_options():
    parser = argparse.ArgumentParser(prog="bench/run distributed", description=__doc__)
    parser.add_argument("--mpiexec", default="mpiexec", help="the launcher, with any options that it needs")
    parser.add_argument("--seconds", type=float, default=4, help="that a row is timed for in a turn")
    parser.add_argument("--turns", type=int, default=3, help="that each library takes")
    parser.add_argument("--batch", type=int, default=32, help="images for each process")
    parser.add_argument("--side", type=int, default=128, help="of an image")
    return parser.parse_args()


def run(commands):
    """A worker prints a line for each row: "row", its name, the median seconds, and a result to compare."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    environment.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    workers = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for command in commands]
    lines = "".join(worker.communicate()[0] for worker in workers).splitlines()
    if any(worker.returncode for worker in workers):
        sys.exit(f"bench: {shlex.join(commands[0])} failed")
    rows = [line.split()[1:] for line in lines if line.startswith("row")]
    return {name: (float(seconds), float(result)) for name, seconds, result in rows}


def show(name, ours, theirs, ratio, target):
    verdict = "" if ratio >= target else "  missed"
    print(f"{name:<42}{ours:>12}{theirs:>12}{ratio:>8.2f}{target:>8}{verdict}")


def duration(seconds):
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def main():
    options = read_options()
    settings, names = [str(options.seconds), str(options.batch), str(options.side)], [row[0] for row in ROWS]
    lua, python = [os.environ["LUA"], f"{FOLDER}/worker.lua", *settings], [sys.executable, "-B", f"{FOLDER}/worker.py"]
    alone, ours, theirs = [], [], []
    for _ in range(options.turns):
        alone.append(run([[*lua, "resnet"]]))
        ours.append(run([[*shlex.split(options.mpiexec), "-n", "2", *lua, *names]]))
        with tempfile.TemporaryDirectory() as folder:
            theirs.append(run([[*python, f"{folder}/store", rank, *settings, *names] for rank in "01"]))

    def seconds(turns, name):
        return statistics.median(turn[name][0] for turn in turns)

    print(f"{'':<42}{'tocha':>12}{'beside':>12}{'ratio':>8}{'target':>8}")
    two, one = 2 * options.batch / seconds(ours, "resnet"), options.batch / seconds(alone, "resnet")
    show("ResNet-18, images a second, over 1 process", f"{two:.1f}", f"{one:.1f}", two / one, SCALING_TARGET)
    differing = []
    for name, title, target in ROWS:
        mine, gloo = seconds(ours, name), seconds(theirs, name)
        show(f"{title}, beside Gloo", duration(mine), duration(gloo), gloo / mine, target)
        if not math.isclose(ours[0][name][1], theirs[0][name][1], rel_tol=1e-2):
            differing.append(f"{title}: {ours[0][name][1]} and {theirs[0][name][1]}")
    return "bench: results differ: " + "; ".join(differing) if differing else 0


sys.exit(main())
