"""One of two ranks of PyTorch on Gloo, which does the work of worker.lua.

usage: worker.py STORE RANK SECONDS BATCH SIDE (resnet | mlp | BYTES)...
"""

import math
import statistics
import sys
from time import perf_counter

import torch
import torch.distributed as dist
from resnet import resnet
from torch import nn

rank, seconds, batch, side = int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5])
SAMPLES = 9

torch.set_num_threads(1)
dist.init_process_group("gloo", init_method=f"file://{sys.argv[1]}", rank=rank, world_size=2)


def wave(seed, shape):
    angles = torch.arange(math.prod(shape), dtype=torch.float64).mul_(seed)
    return angles.mul_(angles).sin_().mul_(2**0.5).view(shape).float()


def training(module, shape):
    parameters = list(module.parameters())
    for i, (name, p) in enumerate(module.named_parameters(), 1):
        if p.ndim > 1:
            p.data.copy_(wave(i, p.shape).mul_((len(p) / p.numel()) ** 0.5))
        elif name.endswith("bias"):
            p.data.zero_()
    model, optimizer = nn.parallel.DistributedDataParallel(module), torch.optim.SGD(parameters, 1e-3)
    x, labels = wave(0.5 + rank, shape), torch.arange(shape[0]) % 10

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    step()
    return step, parameters[-2].grad.norm().item()


def work(name):
    if name == "resnet":
        return training(resnet("resnet18", 10), (batch, 3, side, side))
    if name == "mlp":
        return training(nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)), (32, 64))
    t = torch.full((int(name) // 4,), rank + 1.0)
    dist.all_reduce(t)
    total = t[-1].item()
    t.zero_()
    return lambda: dist.all_reduce(t), total


def time(step, count):
    dist.barrier()
    start = perf_counter()
    for _ in range(count):
        step()
    taken = torch.tensor([(perf_counter() - start) / count])
    dist.all_reduce(taken, dist.ReduceOp.MAX)
    return taken.item()


for name in sys.argv[6:]:
    step, result = work(name)
    count = math.ceil(seconds / SAMPLES / time(step, 2))
    median = statistics.median(time(step, count) for _ in range(SAMPLES))
    if rank == 0:
        print("row", name, median, result)
dist.destroy_process_group()
