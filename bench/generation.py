"""The row for GPT-2: the time of each token that it writes greedily, with the prompt's share.

The weights are random, in the shape of the smallest published model, unless $GPT2_WEIGHTS names a folder of others.
Each script writes the same text for each line of input, and prints its tokens.
"""

import itertools
import json
import math
import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy
from programs import LUA, timed_lines
from report import Report
from safetensors.numpy import save_file

SCRIPTS = {"tocha": [LUA, "bench/gpt2_steps.lua"], "torch": [sys.executable, "bench/gpt2_steps.py"]}
CONFIG = {"n_layer": 12, "n_head": 12, "n_embd": 768, "n_positions": 1024, "vocab_size": 50257}
PROMPT, TOKENS, TEXTS = [464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13], 64, 3


def write_random_model(folder: Path) -> None:
    """The values are large enough that the text does not settle on one token."""
    width, draws = CONFIG["n_embd"], numpy.random.default_rng(1)
    layers = {"ln_1": [width], "attn.c_attn": [width, 3 * width], "attn.c_proj": [width, width]}
    layers |= {"ln_2": [width], "mlp.c_fc": [width, 4 * width], "mlp.c_proj": [4 * width, width]}
    layers = {f"h.{i}.{name}": shape for i in range(CONFIG["n_layer"]) for name, shape in layers.items()}
    shapes = {"wte.weight": [CONFIG["vocab_size"], width], "wpe.weight": [CONFIG["n_positions"], width]}
    for name, shape in (layers | {"ln_f": [width]}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    weights = {name: (draws.random(shape, numpy.float32) - 0.5) / 5 for name, shape in shapes.items()}
    for name, weight in weights.items():
        weight += "ln_" in name and name.endswith("weight")
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG | {"model_type": "gpt2", "layer_norm_epsilon": 1e-5}))


def run(name: str, folder: Path, device: str) -> tuple[float, list[str]]:
    """The least time of a text after the first, and the last text."""
    command = [*SCRIPTS[name], str(folder), device, *map(str, [TOKENS, *PROMPT])]
    _, *texts = timed_lines(command, TEXTS)
    return min(texts)[0], texts[-1][1].split()


def bytes_for_a_token(folder: Path) -> int:
    """Of the matrices, which are each read once."""
    config = json.loads((folder / "config.json").read_text())
    return 4 * config["n_embd"] * (12 * config["n_embd"] * config["n_layer"] + config["vocab_size"])


def gpt2(report: Report, options: Namespace) -> None:
    given = os.environ.get("GPT2_WEIGHTS")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(given or scratch)
        if not given:
            write_random_model(folder)
        times, texts = dict.fromkeys(SCRIPTS, math.inf), {}
        for _, name in itertools.product(range(options.runs), SCRIPTS):
            seconds, texts[name] = run(name, folder, options.device)
            times[name] = min(times[name], seconds / TOKENS)
        limit = options.limits.of(read=bytes_for_a_token(folder))
    agree = texts["tocha"] == texts["torch"]
    report.race("GPT-2, a token", times, {"torch": 1.3} if report.on_cpu else {}, [] if agree else ["torch"], limit)
