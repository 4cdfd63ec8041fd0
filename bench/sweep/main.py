"""Times every operation beside PyTorch, in one long process for each library. rows.lua makes the rows.

A worker answers each command with a line:
  count            the number of rows (tocha only)
  name INDEX       a row's family, operation, variant and size (tocha only)
  prepare INDEX    makes the inputs and takes a step; answers with what PyTorch's worker prepares, or "refused"
  run COUNT        takes that many steps, and answers with their processor time
  digest           the mean magnitude of the last result, and its shape
"""

import argparse
import contextlib
import math
import os
import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from report import duration
from workers import Worker, level_the_field

TURN_SECONDS, LONG_SECONDS = 0.004, 0.1
VIEW_SECONDS = 1.5e-6  # a row that tocha does this quickly touches no element
MEAN_TARGET, SLOW, SLOW_SHARE = 1.8, 0.75, 0.02


class Row(NamedTuple):
    family: str
    operation: str
    variant: str
    size: str
    seconds: float
    ratio: float
    agrees: bool

    def __str__(self) -> str:
        name = f"{self.family}: {self.operation}; {self.variant}; {self.size}"
        return f"{self.ratio:7.2f} {duration(self.seconds):>9}  {name}{'' if self.agrees else '  RESULT DIFFERS'}"


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run sweep", description=__doc__.splitlines()[0])
    parser.add_argument(
        "pattern",
        nargs="?",
        default="",
        help='a regular expression for "family: operation; variant; size"',
    )
    parser.add_argument(
        "--threads",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="default: every core",
    )
    parser.add_argument("--every", type=int, default=1, help="run one row in so many")
    parser.add_argument("--turns", type=int, default=3, help="that each library takes at a row")
    parser.add_argument("--onednn", action="store_true", help="let tocha use oneDNN")
    return parser.parse_args(namespace=argparse.Namespace(cpu_time=False))


def agree(ours: str, theirs: str) -> bool:
    """A check that both did the same work. Accuracy is the specs' concern."""
    (a, *our_shape), (b, *their_shape) = ours.split() or ["0"], theirs.split() or ["0"]
    is_close = math.isclose(float(a), float(b), rel_tol=0.1, abs_tol=1e-4) or not math.isfinite(float(a) + float(b))
    return our_shape == their_shape and is_close


def seconds(worker: Worker, count: int, threads: int) -> float:
    """Of one step. One thread is timed by the processor, which other programs disturb less."""
    with worker.turn():
        start = time.perf_counter()
        busy = float(worker.ask("run", count))
        return max(busy if threads == 1 else time.perf_counter() - start, 1e-6) / count


def best_times(workers: list[Worker], options: argparse.Namespace) -> list[float]:
    """The least time of a step in each worker. One that takes very long is timed once."""
    best = {worker: seconds(worker, 1, options.threads) for worker in workers}
    for _ in range(options.turns):
        for worker in workers:
            if best[worker] < LONG_SECONDS or max(best.values()) < 3 * min(best.values()):
                count = math.ceil(TURN_SECONDS / best[worker])
                best[worker] = min(best[worker], seconds(worker, count, options.threads))
    return list(best.values())


def measure(
    tocha: Worker,
    torch: Worker,
    index: int,
    name: list[str],
    options: argparse.Namespace,
) -> Row | None:
    with tocha.turn():
        source = tocha.ask("prepare", index)
        if source == "refused":
            return None
        ours = tocha.ask("digest")
    with torch.turn():
        if torch.ask("prepare", source) == "refused":
            return None
        theirs = torch.ask("digest")
    our_time, their_time = best_times([tocha, torch], options)
    has_own_weights = name[0] == "layers"
    return Row(*name, our_time, their_time / our_time, has_own_weights or agree(ours, theirs))


def summary(title: str, rows: list[Row]) -> str:
    ratios = [row.ratio for row in rows]
    mean, median, slow = (
        statistics.geometric_mean(ratios),
        statistics.median(ratios),
        sum(r < SLOW for r in ratios),
    )
    return f"{title:<24}{len(rows):>6}{mean:>8.2f}{median:>8.2f}{slow:>7} ({slow / len(rows):.1%})"


def report(rows: list[Row]) -> None:
    keys: list[Callable[[Row], str]] = [
        lambda row: row.family,
        lambda row: row.variant,
        lambda row: row.size,
    ]
    for key in keys:
        groups = defaultdict(list)
        for row in rows:
            groups[key(row)].append(row)
        print(f"\n{'':<24}{'rows':>6}{'mean':>8}{'median':>8}  under {SLOW}")
        print(
            *(summary(title, group) for title, group in sorted(groups.items())),
            sep="\n",
        )
    print(f"\n{summary('all', rows)}")
    if working := [row for row in rows if row.seconds > VIEW_SECONDS]:
        print(summary("all but views", working))
    print(f"targets: a mean of {MEAN_TARGET}, and at most {SLOW_SHARE:.0%} under {SLOW}")


def main() -> int:
    options = read_options()
    level_the_field(options.threads)
    os.environ["TOCHA_ONEDNN"] = str(int(options.onednn))
    commands = {
        "tocha": [os.environ["LUA"], "bench/sweep/worker.lua"],
        "torch": [sys.executable, "-B", "bench/sweep/worker.py"],
    }
    rows = []
    with contextlib.ExitStack() as stack:
        tocha, torch = (
            stack.enter_context(contextlib.closing(Worker(name, options, [*command, str(options.threads)])))
            for name, command in commands.items()
        )
        names = {index: tocha.ask("name", index).split("\t") for index in range(1, int(tocha.ask("count")) + 1)}
        chosen = [index for index, name in names.items() if re.search(options.pattern, "{}: {}; {}; {}".format(*name))]
        print("× PyTorch   tocha")
        for index in chosen[:: options.every]:
            if row := measure(tocha, torch, index, names[index], options):
                rows.append(row)
                print(row, flush=True)
    if not rows:
        sys.exit("bench: no row that both libraries take matches the pattern")
    report(rows)
    return int(not all(row.agrees for row in rows))


sys.exit(main())
