"""Times in PyTorch the rows that short.lua has written to a file, and prints them side by side.

usage: short.py FILE [DEVICE]
Exits with status 77 if there is no PyTorch that can use the device.
"""

import math
import pathlib
import sys
import time
from collections.abc import Callable

ROUND_SECONDS, CLASSES, SKIPPED = 0.05, 10, 77

try:
    import torch
except ImportError:
    print(f"{sys.executable} has no PyTorch; PYTHON can name another Python")
    sys.exit(SKIPPED)

from resnet import resnet
from torch import Tensor, nn
from torch.nn import functional as F
from transformer_step import CHARACTERS, Transformer

device = sys.argv[2] if sys.argv[2:] else "cuda:0"


def data(dtype: str, *shape: int) -> Tensor:
    return torch.randn(shape, device=device).to(getattr(torch, dtype))


def positions(count: int, limit: int) -> Tensor:
    return torch.randint(limit, (count,), device=device)


def network(name: str, dtype: str, batch: int, *sizes: int) -> tuple[nn.Module, Tensor, Tensor]:
    """The model, inputs and labels of example_networks.lua."""
    if name == "mlp":
        pixels, hidden = sizes
        model = nn.Sequential(nn.Linear(pixels, hidden), nn.ReLU(), nn.Linear(hidden, CLASSES))
        return model, data(dtype, batch, pixels), positions(batch, CLASSES)
    if name == "resnet":
        channels, side = sizes[:2]
        last = {"memory_format": torch.channels_last}  # the layout that suits tensor cores
        model = resnet("resnet34", CLASSES, channels).to(**last)
        return model, data(dtype, batch, channels, side, side).to(**last), positions(batch, CLASSES)
    model, count = Transformer(*sizes), batch * sizes[0]
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.02)
    return model, positions(count, CHARACTERS).view(batch, -1), positions(count, CHARACTERS)


def trainer(name: str, dtype: str, *sizes: int) -> Callable[[], None]:
    model, inputs, labels = network(name, dtype, *sizes)
    model.to(device, getattr(torch, dtype))
    clips = name == "transformer"
    optimizer = (torch.optim.AdamW if clips else torch.optim.Adam)(model.parameters(), lr=1e-4)

    def step() -> None:
        loss = F.cross_entropy(model(inputs).flatten(0, -2), labels)
        optimizer.zero_grad()
        loss.backward()
        if clips:
            nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()

    return step


def seconds(loop: Callable[[int], None], count: int) -> float:
    wait = torch.cpu.synchronize if device == "cpu" else torch.cuda.synchronize
    wait()
    start = time.perf_counter()
    loop(count)
    wait()
    return (time.perf_counter() - start) / count


def measure(inputs: str, expression: str) -> float:
    scope = {"F": F, "data": data, "positions": positions, "trainer": trainer}
    scope.update(pageable=lambda t: t.cpu(), pinned=lambda t: t.cpu().pin_memory())
    source = f"a, b, *_ = {inputs}, None\ndef loop(n, a=a, b=b):\n  for _ in range(n): {expression}"
    exec(source, scope)  # noqa: S102 (the text comes from short_cases.lua)
    loop = scope.pop("loop")
    loop(3)
    best = seconds(loop, 1)
    for _ in range(4):
        best = min(best, seconds(loop, math.ceil(ROUND_SECONDS / best)))
    return best


def shown(taken: float) -> str:
    return f"{taken * 1e6:.2f} us" if taken < 1e-3 else f"{taken * 1e3:.2f} ms"


def main() -> None:
    if device != "cpu" and not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} cannot use a GPU; PYTHON can name another Python")
        sys.exit(SKIPPED)
    print(f"{'PyTorch ' + torch.__version__:42} {'tocha':>11} {'PyTorch':>11} {'x as fast':>11}", flush=True)
    for line in pathlib.Path(sys.argv[1]).read_text().splitlines():
        name, ours, precision, inputs, expression = line.split("\t")
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "TF32"
        try:
            theirs = measure(inputs, expression)
            print(f"{name:42} {shown(float(ours)):>11} {shown(theirs):>11} {theirs / float(ours):11.2f}", flush=True)
        except RuntimeError as error:  # such as too little memory, or a dtype that this GPU lacks
            print(f"{name}: {str(error).splitlines()[0]}", flush=True)
        torch.cuda.empty_cache()


main()
