"""tocha.load beside numpy.load and the safetensors package, from the system's cache.

A loader prints a line when it is ready, loads the path that it is sent, prints another, and answers the next line with
the sum of all that it has loaded. Each turn starts a new one, since a second load would reuse the first one's pages.
The safetensors package reads a file for NumPy, but only maps it for PyTorch, so in that race the sum is timed too.
Run as a script, this is the peers' loader.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
from programs import LUA, output
from report import Report

MILLION = 1 << 20
TOCHA = [LUA, "bench/load_files.lua"]


def write(path: Path, count: int, size: int) -> Path:
    import safetensors.numpy

    values = (numpy.arange(size) % 3 - 1).astype(numpy.float32)
    arrays = {f"layers.{i}.weight": numpy.append(values[1:], numpy.float32(i % 5)) for i in range(count)}
    if path.suffix == ".npy":
        numpy.save(path, *arrays.values())
    elif path.suffix == ".npz":
        numpy.savez(path, **arrays)
    else:
        safetensors.numpy.save_file(arrays, path)
    return path


def time_loader(command: list[str], path: Path, with_sum: bool = False) -> tuple[float, float]:
    """The seconds that loading took, and the sum."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def answer() -> str:
            return process.stdout.readline() or sys.exit(f"bench: this failed: {' '.join(command)}")

        answer()
        start = time.perf_counter()
        print(path, file=process.stdin)
        answer()
        loaded = time.perf_counter()
        print(file=process.stdin)
        total = float(answer())
        return (time.perf_counter() if with_sum else loaded) - start, total


def race(report: Report, options: argparse.Namespace, label: str, path: Path, library: str) -> None:
    peer = "safetensors" if path.suffix == ".safetensors" else "numpy"
    commands = TOCHA, [sys.executable, "-B", __file__, library]
    results = [[time_loader(command, path, library == "torch") for command in commands] for _ in range(options.turns)]
    ours, theirs = zip(*results, strict=True)
    times = {"tocha": min(ours)[0], peer: min(theirs)[0]}
    differing, size = [] if ours[0][1] == theirs[0][1] else [peer], path.stat().st_size
    report.race(f"load {path.suffix}, {label}", times, {peer: 1}, differing, options.limits.of(size, size))


def load_files(report: Report, options: argparse.Namespace) -> None:
    if options.device != "cpu":
        return
    with tempfile.TemporaryDirectory() as folder:
        for suffix, label, count, size, library in [
            (".npy", "128 MB", 1, 32 * MILLION, "numpy"),
            (".npz", "32 of 4 MB", 32, MILLION, "numpy"),
            (".safetensors", "32 of 4 MB", 32, MILLION, "numpy"),
            (".safetensors", "5000 of 1 KB", 5000, 256, "numpy"),
            (".safetensors", "sum, beside a mapping", 32, MILLION, "torch"),
        ]:
            race(report, options, label, write(Path(folder, "x" + suffix), count, size), library)
        for suffix, what, small, large in [
            (".npy", "bytes", (1, 8 * MILLION), (1, 80 * MILLION)),
            (".safetensors", "bytes", (8, MILLION), (8, 10 * MILLION)),
            (".safetensors", "tensors", (5000, 16), (50000, 16)),
            (".npz", "tensors", (2000, 16), (20000, 16)),
        ]:
            paths = [write(Path(folder, name + suffix), *sizes) for name, sizes in [("x", small), ("y", large)]]
            times = [min(time_loader(TOCHA, path)[0] for _ in range(options.turns + 1)) for path in paths]
            report.bounded(f"load {suffix}: ten times the {what}", times[1] / times[0], 12, "x")
        path = str(Path(folder, "model.safetensors"))
        output(LUA, "bench/load_model.lua", "save", path)
        peak = float(output(LUA, "bench/load_model.lua", "load", path))
        report.bounded("load a model with assign: peak over its file", peak, 1.15, "x")


def serve(library: str) -> None:
    load_file = importlib.import_module(f"safetensors.{library}").load_file
    if library == "torch":
        sys.modules["torch"].ones(1 << 16).sum()  # starts its threads
    print(flush=True)
    path = input()
    loaded = load_file(path) if path.endswith(".safetensors") else numpy.load(path)
    tensors = [loaded] if path.endswith(".npy") else list(loaded.values())
    print(flush=True)
    input()
    print(sum(t.sum().item() for t in tensors), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
