"""Tokenizing the manual, beside the `tokenizers` package, on one thread. Both cache words, so a second time is a row too."""

import argparse
import importlib.util
import os
import sys
import tempfile
import time
from pathlib import Path

from programs import LUA, output
from report import Report

NAMES = {
    "byte-level BPE": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "WordPiece": "google-bert/bert-base-uncased",
    "Unigram": "FacebookAI/xlm-roberta-base",
}


def time_peer(path: str, text: str) -> tuple[float, float, int]:
    from tokenizers import Tokenizer

    tokenizer, options, seconds = Tokenizer.from_file(path), {}, []
    if hasattr(tokenizer, "compile"):  # from version 1
        tokenizer, options = tokenizer.compile(), {"encode_special_tokens": True}
    else:
        tokenizer.encode_special_tokens = True
    for _ in range(2):
        start = time.process_time()
        ids = tokenizer.encode(text, **options).ids
        seconds.append(time.process_time() - start)
    return *seconds, sum(ids)


def tokenize_text(report: Report, options: argparse.Namespace) -> None:
    if options.device != "cpu":
        return
    if not importlib.util.find_spec("tokenizers"):
        print("bench: tokenizing is left out, for Python lacks the tokenizers package", file=sys.stderr)
        return
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    text = "".join(page.read_text() for page in sorted(Path("docs").glob("**/*.md")))
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        for label, name in NAMES.items():
            path = output(LUA, "-e", f'io.write(require("tocha").hub.download("{name}", "tokenizer.json"))')
            ours, theirs = [], []
            for _ in range(options.turns):
                ours.append(
                    list(map(float, output(LUA, "bench/tokenize_text.lua", str(Path(path).parent), file.name).split()))
                )
                theirs.append(time_peer(path, text))
            differing = [] if ours[0][2] == theirs[0][2] else ["tokenizers"]
            for i, which in enumerate(["new", "again"]):
                times = {"tocha": min(turn[i] for turn in ours), "tokenizers": min(turn[i] for turn in theirs)}
                report.race(f"tokenize the manual, {label}, {which}", times, {"tokenizers": 2}, differing)
