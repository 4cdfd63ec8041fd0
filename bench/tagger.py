"""The rows for an LSTM tagger: an embedding, a bidirectional LSTM, a linear layer and cross entropy."""

import itertools
import math
import sys
from argparse import Namespace

from programs import LUA, timed_lines
from report import Report

SCRIPTS = {
    "tocha": ["env", "TOCHA_ONEDNN=0", LUA, "bench/tagger_steps.lua"],
    "torch": [sys.executable, "bench/tagger_steps.py"],
}
WORDS, WIDTH, TAGS, LENGTH, TURNS = 10000, 128, 17, 32, 12
WORK = {"step, batch 32": ("train", 32, 2), "inference, batch 32": ("infer", 32, 5), "inference": ("infer", 1, 50)}


def flops(mode: str, batch: int) -> int:
    """Each direction has two weights of four gates. A backward pass is twice a forward one."""
    return 2 * batch * LENGTH * (16 * WIDTH * WIDTH + 2 * WIDTH * TAGS) * (3 if mode == "train" else 1)


def tagger(report: Report, options: Namespace) -> None:
    """The second turn's loss shows the gradients and the updates."""
    for label, (mode, batch, steps) in WORK.items():
        times, losses = dict.fromkeys(SCRIPTS, math.inf), {}
        for _, name in itertools.product(range(options.runs), SCRIPTS):
            command = [*SCRIPTS[name], mode, options.device, *map(str, [steps, batch, LENGTH, WORDS, WIDTH, TAGS])]
            _, *turns = timed_lines(command, TURNS)
            times[name], losses[name] = min(times[name], min(turns)[0] / steps), float(turns[0][1])
        differing = [] if math.isclose(losses["tocha"], losses["torch"], rel_tol=1e-4) else ["torch"]
        limit = options.limits.of(flops=flops(mode, batch))
        report.race(f"LSTM tagger {label}", times, {"torch": 2} if report.on_cpu else {}, differing, limit)
