"""Runs PyTorch's or NumPy's side of the timed cases. workers.py describes the commands."""

import ctypes
import functools
import importlib
import math
import pathlib
import sys
from collections.abc import Callable

import numpy

name, device, threads = sys.argv[1:]
library = importlib.import_module(name)
if name == "torch":
    library.set_num_threads(int(threads))
    if device != "cpu" and not library.cuda.is_available():
        sys.exit("bench: this PyTorch cannot use a GPU; set PYTHON to a Python whose PyTorch was built with CUDA")


def data(seed, *shape):
    steps = (numpy.arange(math.prod(shape)) * 7919 + seed * 104729) % 65521
    values = (steps.astype(numpy.float32) / 32768 - 0.75).reshape(shape)
    return library.tensor(values, device=device) if name == "torch" else values


def positions(count, limit):
    values = numpy.arange(count) ** 2 % 1000003 * 7919 % limit
    return library.tensor(values, device=device) if name == "torch" else values


def marks(count):
    return positions(count, 2) == 0


def identity(n):
    return library.eye(n, device=device) if name == "torch" else numpy.eye(n, dtype=numpy.float32)


def pairs_of(t):
    return library.view_as_complex(t) if name == "torch" else t.view(numpy.complex64)[..., 0]


def ramp(count):
    values = numpy.arange(count, dtype=numpy.float32)
    return library.tensor(values, device=device) if name == "torch" else values


def sort(a):
    order = a.argsort()
    return a[order] if a.ndim == 1 else numpy.take_along_axis(a, order, -1)


def topk(a, k):
    def take(values, order):
        return values[order] if a.ndim == 1 else numpy.take_along_axis(values, order, -1)

    best = a.argpartition(-k)[..., -k:]
    return take(a, take(best, take(a, best).argsort()[..., ::-1]))


def mlp_step(batch, inputs, hidden, classes):
    nn = library.nn
    model = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, classes)).to(device)
    for seed, parameter in enumerate(model.parameters(), 1):
        parameter.data.copy_((data(seed, *parameter.shape) - 0.25) / 8)
    x, y = data(9, batch, inputs), positions(batch, classes)
    criterion, optimizer, losses = nn.CrossEntropyLoss(), library.optim.Adam(model.parameters(), 1e-4), []

    def step():
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        if len(losses) < 2:
            losses.append(loss.detach())
        return losses[-1]

    return step


def gelu_chain() -> Callable:
    return lambda x: 0.5 * x * (1 + library.tanh(0.79788456 * (x + 0.044715 * x**3)))


@functools.cache
def compiled(function: Callable) -> Callable:
    """conda-forge's PyTorch does not link its compiled code with SLEEF, and so falls back on scalar code, which would
    flatter tocha. With SLEEF loaded, the check that made it fall back can be skipped."""
    config = importlib.import_module("torch._inductor.config")
    config.compile_threads = 1  # starts no pool of processes
    if (sleef := pathlib.Path(sys.prefix, "lib/libsleef.so")).exists():
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        config.cpp.vec_isa_ok = True
    if device == "cpu" and not importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa():
        print("bench: torch.compile makes scalar code here, so its rows mean little", file=sys.stderr)
    return library.compile(function, dynamic=False)


def transformer_step():
    return importlib.import_module("transformer_step").make_step(data, positions, device)


class Commands:
    def prepare(self, expression, *inputs):
        self.loop = self.result = None
        scope = {name: library, "device": device, "data": data, "numbers": lambda t: t.tolist()}
        scope.update(
            positions=positions, marks=marks, ramp=ramp, identity=identity, pairs_of=pairs_of, mlp_step=mlp_step
        )
        scope.update(sort=sort, topk=topk, random=numpy.random.default_rng())
        scope.update(half=lambda t: t.half(), bfloat=lambda t: t.bfloat16())
        scope.update(pageable=lambda t: t.cpu(), pinned=lambda t: t.cpu().pin_memory())
        scope.update(transformer_step=transformer_step, gelu_chain=gelu_chain, compiled=compiled)
        names = "".join(f", {text.split()[0]}={text.split()[0]}" for text in inputs)  # as defaults they are locals
        loop = f"def loop(n{names}):\n  for _ in range(n): r = {expression}\n  return r"
        exec("\n".join([*inputs, loop]), scope)  # noqa: S102 (the text comes from cases.py)
        self.loop = scope.pop("loop")

    def run(self, count):
        self.result = self.loop(int(count))
        if device != "cpu":
            library.cuda.synchronize(device)

    def widen(self):
        self.result = self.loop(
            1, *(x.double() if name == "torch" else x.astype(float) for x in self.loop.__defaults__)
        )

    def save(self, path):
        values = numpy.asarray(
            self.result.cpu().double() if hasattr(self.result, "cpu") else self.result, numpy.float64
        )
        values.tofile(path)
        return " ".join(map(str, values.shape))

    def describe(self):
        return library.__version__


commands = Commands()
for line in sys.stdin:
    command, *arguments = line.rstrip("\n").split("\t")
    print(getattr(commands, command)(*arguments) or "", flush=True)
