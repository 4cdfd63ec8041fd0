"""Published models beside llama.cpp and sentence-transformers. Fails when results differ; a missed target is reported.

$PYTHON needs sentence-transformers, gguf, and llama-cpp-python built for this machine. The models come from the hub.
"""

import argparse
import itertools
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import snapshot_download
from llama_files import write_files
from programs import LUA, timed_lines
from report import HEADING, Report
from workers import level_the_field

DECODER, ENCODER = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
FORMS = {"bfloat16": ("BF16", 16), "8 bits": ("Q8_0", 8), "4 bits": ("Q4_0", 4)}
PROMPT_TOKENS, NEW_TOKENS, TEXTS, SENTENCES = 300, 100, 3, 1000
HERE = Path(__file__).parent


def decoder_rows(report: Report, options: argparse.Namespace, form: str, folder: str, files: Path) -> None:
    """Each script takes a prompt for one line of input, and writes NEW_TOKENS more for the next."""
    kind, bits = FORMS[form]
    sizes = [str(PROMPT_TOKENS), str(NEW_TOKENS)]
    commands = {
        "tocha": [LUA, str(HERE / "decode.lua"), folder, str(bits), *sizes],
        "llama.cpp": [sys.executable, str(HERE / "decode.py"), str(files / kind), str(options.threads), *sizes],
    }
    prompt, token, firsts = dict.fromkeys(commands, math.inf), dict.fromkeys(commands, math.inf), {}
    for _, name in itertools.product(range(options.runs), commands):
        steps = timed_lines(commands[name], 2 * (TEXTS + 1))[2:]
        prompt[name] = min(prompt[name], *(seconds for seconds, _ in steps[0::2]))
        token[name] = min(token[name], *(seconds / NEW_TOKENS for seconds, _ in steps[1::2]))
        firsts[name] = steps[0][1]
        if name == "tocha":
            peak, held = map(float, steps[-1][1].split())
    differing = [] if len(set(firsts.values())) == 1 else ["llama.cpp"]
    report.race(f"SmolLM2, {form}: a token", token, {"llama.cpp": 1}, differing)
    report.race(f"SmolLM2, {form}: a prompt of {PROMPT_TOKENS}", prompt, {"llama.cpp": 1}, differing)
    report.bounded(f"SmolLM2, {form}: peak memory", peak, round(1.15 * held + 30), "MB")

    starts = []
    for _ in range(5):
        start = time.perf_counter()
        with subprocess.Popen([LUA, str(HERE / "first_token.lua"), DECODER, str(bits)], stdout=subprocess.PIPE) as run:
            run.stdout.readline()
            starts.append(time.perf_counter() - start)
    report.bounded(f"SmolLM2, {form}: start to first token", min(starts), 0.5, "s")


def encoder_row(report: Report, options: argparse.Namespace, scratch: Path) -> None:
    """The sentences have 4 to 60 words of the manual. Each script prints a sum over its vectors."""
    words, draws = Path("docs/guide/training.md").read_text().split(), random.Random(1)
    starts = [draws.randrange(len(words) - 60) for _ in range(SENTENCES)]
    texts = scratch / "sentences"
    texts.write_text("".join(" ".join(words[i : i + int(4 * 15 ** draws.random())]) + "\n" for i in starts))
    commands = {"tocha": [LUA, str(HERE / "encode.lua")], "torch": [sys.executable, str(HERE / "encode.py")]}
    times, sums = dict.fromkeys(commands, math.inf), {}
    for _, name in itertools.product(range(options.runs), commands):
        seconds, printed = min(timed_lines([*commands[name], ENCODER, str(texts)], 3)[1:])
        times[name], sums[name] = min(times[name], seconds), float(printed)
    differing = [] if math.isclose(*sums.values(), rel_tol=1e-4) else ["sentence-transformers"]
    report.race(f"MiniLM, {SENTENCES} sentences", times, {"torch": 1.5}, differing)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run models", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of: {', '.join(FORMS)}, MiniLM")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse_args()
    level_the_field(options.threads)
    report, folder = Report(True), snapshot_download(DECODER, allow_patterns=["*.json", "model.safetensors"])
    report.show(HEADING)
    files = Path(os.environ["BUILD"], "bench", "SmolLM2")
    for form in FORMS:
        if form in (options.rows or FORMS):
            write_files(Path(folder), files)
            decoder_rows(report, options, form, folder, files)
    if "MiniLM" in (options.rows or ["MiniLM"]):
        with tempfile.TemporaryDirectory() as scratch:
            encoder_row(report, options, Path(scratch))
    report.summary()
    return bool(report.named("RESULT"))


sys.exit(main())
