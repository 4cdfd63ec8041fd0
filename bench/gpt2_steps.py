"""The twin of gpt2_steps.lua, in PyTorch: the same operations, on a cache of keys and values that is made once."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

folder, device, (count, *prompt) = Path(sys.argv[1]), sys.argv[2], map(int, sys.argv[3:])
config = json.loads((folder / "config.json").read_text())
layers, heads, width = config["n_layer"], config["n_head"], config["n_embd"]
stored = load_file(folder / "model.safetensors", device=device)
weights = {name.removeprefix("transformer."): t.to(torch.float32, copy=True) for name, t in stored.items()}
del stored


def linear(name: str, x: Tensor) -> Tensor:
    return torch.addmm(weights[name + ".bias"], x, weights[name + ".weight"])


def norm(name: str, x: Tensor) -> Tensor:
    return F.layer_norm(x, [width], weights[name + ".weight"], weights[name + ".bias"], config["layer_norm_epsilon"])


def attend(block: str, x: Tensor, cache: Tensor, seen: int) -> Tensor:
    """PyTorch's fused attention needs four dimensions, so there is a batch of one."""
    parts = linear(block + "attn.c_attn", x).view(1, len(x), 3, heads, -1).permute(2, 0, 3, 1, 4)
    cache.narrow(3, seen, len(x)).copy_(parts[1:])
    joined = F.scaled_dot_product_attention(parts[0], *cache.narrow(3, 0, seen + len(x)), is_causal=seen == 0)
    return linear(block + "attn.c_proj", joined.transpose(1, 2).reshape(x.shape))


@torch.inference_mode()
def generate() -> None:
    caches = torch.empty(layers, 2, 1, heads, len(prompt) + count - 1, width // heads, device=device)
    ids, seen, written = prompt, 0, []
    for _ in range(count):
        x = F.embedding(torch.tensor(ids, device=device), weights["wte.weight"])
        x = x + weights["wpe.weight"].narrow(0, seen, len(ids))
        for i, cache in enumerate(caches):
            block = f"h.{i}."
            x = x + attend(block, norm(block + "ln_1", x), cache, seen)
            hidden = linear(block + "mlp.c_fc", norm(block + "ln_2", x))
            x = x + linear(block + "mlp.c_proj", F.gelu(hidden, approximate="tanh"))
        scores = weights["wte.weight"] @ norm("ln_f", x[-1])
        ids, seen = [scores.argmax().item()], seen + len(ids)
        written += ids
    print(*written, flush=True)


for _ in sys.stdin:
    generate()
