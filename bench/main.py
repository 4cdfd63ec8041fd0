"""Times tocha beside PyTorch and NumPy. Fails when results differ; a missed target is only reported."""

import argparse
import contextlib
import functools
import os
import re
import sys

from cases import CASES
from generation import gpt2
from limits import Limits
from load_files import load_files
from networks import NETWORKS
from photos import photos
from programs import memory, nearest_neighbours, require
from read_csv import read_csv
from record import record
from report import HEADING, Report
from tagger import tagger
from tokenize_text import tokenize_text
from transfers import TRANSFERS
from workers import Worker, level_the_field, time_case

PROGRAMS = {
    "nearest neighbours": nearest_neighbours,
    **NETWORKS,
    "GPT-2": gpt2,
    "LSTM tagger": tagger,
    "read_csv": read_csv,
    "tokenize": tokenize_text,
    "photos": photos,
    "load": load_files,
    "require": require,
    "memory": memory,
}


def positive(text):
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1")
    return int(text)


def read_options():
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the rows whose names contain one of these, as whole words")
    parser.add_argument("--device", default="cpu", help="cpu or cuda:N")
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: every core")
    parser.add_argument("--turns", type=positive, default=9, help="that each library takes at an expression")
    parser.add_argument("--runs", type=positive, default=2, help="of each whole program")
    parser.add_argument("--limit", type=positive, help="images for the nearest neighbours")
    parser.add_argument(
        "--cpu-time", action="store_true", help="time expressions by the processor's time, not the wall's"
    )
    parser.add_argument("--record", action="store_true", help="write the table and its chart into docs/internals/")
    options = parser.parse_args()
    if options.record and (options.names or options.limit or options.device != "cpu"):
        parser.error("--record takes a whole run on the CPU")
    if options.cpu_time and (options.threads > 1 or options.device != "cpu"):
        parser.error("--cpu-time means something only on the CPU, with --threads 1")
    return options


def is_chosen(name, options):
    return not options.names or any(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", name) for part in options.names)


def main():
    options = read_options()
    every = CASES if options.device == "cpu" else CASES + TRANSFERS
    cases = [case for case in every if is_chosen(case.name, options)]
    programs = [program for name, program in PROGRAMS.items() if is_chosen(name, options)]
    if not cases and not programs:
        sys.exit(f"bench: no such row; the rows are: {'; '.join([*(case.name for case in every), *PROGRAMS])}")
    level_the_field(options.threads)
    report = Report(options.device == "cpu")
    with contextlib.ExitStack() as stack:

        @functools.cache
        def worker(name: str) -> Worker:
            return stack.enter_context(contextlib.closing(Worker(name, options)))

        for name in ["tocha", "torch", "numpy"] if report.on_cpu else ["tocha", "torch"]:
            with worker(name).turn():
                print(f"{name}: {worker(name).ask('describe')}")
        print(f"device: {options.device}; threads: {options.threads}\n")
        report.show(HEADING)
        options.limits = Limits(worker("limits"))
        if not options.names:
            options.limits.show(report)
        for case in cases:
            workers = [worker(name) for name in case.spellings() if report.on_cpu or name != "numpy"]
            times, differing = time_case(case, workers, options.turns)
            with worker("tocha").turn():
                moved = map(int, worker("tocha").ask("bytes").split())
            target = case.target if report.on_cpu else case.gpu or {}
            limit = None if case.crosses_bus else options.limits.of(*moved, case.flops)
            report.race(case.name, times, target, differing, limit, case.lapack)
        for program in programs:
            program(report, options)
    report.overall()
    report.summary()
    if report.named("RESULT"):
        return 1
    if options.record:
        record(report.rows)
    return 0


sys.exit(main())
