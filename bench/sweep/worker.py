"""PyTorch's side of the sweep. main.py describes the commands."""

import math
import resource
import sys
import time
import warnings
from collections.abc import Callable

import torch

sys.path.append("tools")
from record_cases import SPELLINGS, arguments, made, operation, tensor, word

PRIME, SHIFT = 1000003, 1009
fractions = torch.empty(0)


def scattered(dtype: str, shape: list[int], low: float, high: float, ordinal: int, layout: str) -> torch.Tensor:
    """The same values as in tensors.lua."""
    global fractions
    first, count = ordinal * SHIFT, math.prod(shape)
    if len(fractions) < first + count:
        steps = torch.arange(2 * (first + count))
        fractions = ((steps * steps % PRIME * 7919 + steps) % PRIME + 1).double() / (PRIME + 1)
    drawn = fractions[first : first + count]
    values = drawn * (high - low) + low if "float" in dtype else (drawn * (high - low + 1)).floor() + low
    t = values.to(getattr(torch, dtype)).view(shape)
    if layout == "transposed":
        t = t.mT.contiguous().mT
    made.append(t[:1].clone().expand(shape) if layout == "broadcast" else t)
    return made[-1]


def first_of(results: object) -> object:
    return results[0] if isinstance(results, tuple | list) else results


def step_of(call: Callable | str, make_arguments: Callable, is_backward: bool) -> Callable:
    made.clear()
    positional, options = make_arguments()
    if isinstance(call, str):
        is_method = positional and torch.is_tensor(positional[0]) and call not in [*SPELLINGS, "where"]
        call = getattr(torch.Tensor, call) if is_method and hasattr(torch.Tensor, call) else operation(call)
    leaves = []
    if isinstance(call, torch.nn.Module):
        leaves += call.to(made[0].dtype).requires_grad_(is_backward).parameters()
    if not is_backward:
        return lambda: call(*positional, **options)
    leaves += [t.requires_grad_() for t in made if t.is_floating_point()]
    incoming = torch.ones_like(first_of(call(*positional, **options)))
    return lambda: torch.autograd.grad(first_of(call(*positional, **options)), leaves, incoming, allow_unused=True)


class Commands:
    def prepare(self, source: str) -> str:
        self.step = self.result = None
        names = {
            "arguments": arguments,
            "operation": operation,
            "tensor": tensor,
            "word": word,
        }
        try:
            self.step = eval(source, globals() | names)  # the text comes from worker.lua
            self.result = self.step()
        except (RuntimeError, IndexError, TypeError, ValueError):
            return "refused"
        return "ready"

    def run(self, count: str) -> str:
        step, start = self.step, time.process_time()
        for _ in range(int(count)):
            self.result = step()
        return str(time.process_time() - start)

    def digest(self) -> str:
        t = first_of(self.result)
        if not torch.is_tensor(t):
            return ""
        size = t.detach().abs().mean(dtype=torch.float64).item() if t.is_floating_point() else 0
        return " ".join(map(str, [size, *t.shape]))


# PyTorch's gradient of a tall lstsq makes a square matrix of its height. With a limit it refuses, and is not killed.
resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
warnings.simplefilter("ignore")
torch.set_num_threads(int(sys.argv[1]))
commands = Commands()
for line in sys.stdin:
    command, *words = line.rstrip("\n").split("\t")
    print(getattr(commands, command)(*words) or "", flush=True)
