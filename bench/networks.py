"""The rows for ResNet-34 and MobileNetV2."""

import math
import sys
from typing import NamedTuple

from programs import LUA, timed_lines
from report import Row

CONTESTANTS = "tocha", "torch", "channels-last"
SMALL, LARGE, ONE = ("train", 128, 1, 28), ("train", 8, 3, 224), ("infer", 1, 3, 224)


class Step(NamedTuple):
    seconds: float
    loss: float
    megabytes: float


def run(name, work, steps, device, network="resnet"):
    script = [LUA, "bench/resnet_steps.lua"] if name == "tocha" else [sys.executable, "bench/resnet_steps.py"]
    if network == "mobilenet":
        script = ["env", "TOCHA_ONEDNN=0", *script]
    command = [*script, network, *map(str, work), device, *([name] if name == "channels-last" else [])]
    return [Step(seconds, *map(float, line.split())) for seconds, line in timed_lines(command, steps)]


def flops(mode: str, batch: int, channels: int, side: int) -> float:
    """Of the direct convolutions, without the products that padding makes zero. The first needs no input gradient."""

    def convolution(inputs: int, outputs: int, size: int, stride: int, side: int) -> int:
        taps = sum(0 <= at + k - size // 2 < side for at in range(0, side, stride) for k in range(size))
        return 2 * batch * inputs * outputs * taps**2

    first, rest, side, inputs = convolution(channels, 64, 7, 2, side), 0, math.ceil(side / 4), 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        stride = width // inputs
        rest += convolution(inputs, width, 3, stride, side) + (stride > 1) * convolution(inputs, width, 1, 2, side)
        side, inputs = math.ceil(side / stride), width
        rest += (2 * blocks - 1) * convolution(width, width, 3, 1, side)
    return 2 * first + 3 * rest if mode == "train" else first + rest


def best_time(runs):
    return min(step.seconds for steps in runs for step in steps[1:])


def contest(options, network, work, steps):
    """Each contestant's runs and best time, and those whose losses differ from tocha's.

    The second loss shows the gradients and the update. Later ones drift apart by rounding.
    """
    runs = {name: [] for name in CONTESTANTS}
    for _ in range(options.runs):
        for name, each in runs.items():
            each.append(run(name, work, steps, options.device, network))
    differing = [
        name
        for name, each in runs.items()
        if not all(math.isclose(a.loss, b.loss, rel_tol=0.01) for a, b in zip(runs["tocha"][0][:2], each[0]))
    ]
    return runs, {name: best_time(each) for name, each in runs.items()}, differing


def race(report, options, label, work, steps):
    runs, times, differing = contest(options, "resnet", work, steps)
    target = {"torch": 1.2, "channels-last": 1} if report.on_cpu else {"torch": 1}
    report.race(f"ResNet-34 {label}", times, target, differing, options.limits.of(flops=flops(*work)))
    if work != ONE and options.device == "cpu":
        peak = {name: max(steps[-1].megabytes for steps in each) for name, each in runs.items()}
        most = 1.25 * peak["torch"]
        row = Row(f"ResNet-34 {label}: peak", f"{peak['tocha']:.0f} MB", target=f"≤ 1.25 × {peak['torch']:.0f} MB")
        report.add(row, peak["tocha"] <= most)


def speed(report, options):
    race(report, options, "128x28x28", SMALL, 8)
    race(report, options, "8x224x224", LARGE, 5)
    race(report, options, "inference", ONE, 30)


def mobilenet(report, options):
    for label, work, steps in ("8x128x128", ("train", 8, 3, 128), 6), ("inference", ONE, 30):
        _, times, differing = contest(options, "mobilenet", work, steps)
        report.race(f"MobileNetV2 {label}", times, {"torch": 1.5 if report.on_cpu else 1}, differing)


def flatness(report, options):
    if options.device == "cpu":
        steps = run("tocha", SMALL, 200, options.device)
        report.bounded("ResNet-34 peak, step 200 / step 8", steps[-1].megabytes / steps[7].megabytes, 1.05, "x")


NETWORKS = {"ResNet-34 speed": speed, "ResNet-34 200 steps": flatness, "MobileNetV2": mobilenet}
