"""The training step of transformer_step.lua, in PyTorch. The parameters have the same names."""

import re
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CHARACTERS, BATCH, CONTEXT, LAYERS, HEADS, WIDTH = 65, 16, 64, 2, 4, 64


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.in_proj_weight = nn.Parameter(torch.empty(3 * width, width))
        self.in_proj_bias = nn.Parameter(torch.empty(3 * width))
        self.out_proj = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = F.linear(x, self.in_proj_weight, self.in_proj_bias).chunk(3, 2)
        heads = [part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts]
        return self.out_proj(F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1, self.attention, self.norm2 = nn.LayerNorm(width), Attention(width, heads), nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self, context: int, layers: int, heads: int, width: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(CHARACTERS, width)
        self.places = nn.Parameter(torch.empty(context, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, CHARACTERS)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.characters(ids) + self.places[: ids.size(1)])))


def make_step(data: Callable[..., Tensor], positions: Callable[..., Tensor], device: str) -> Callable[[], Tensor]:
    model = Transformer(CONTEXT, LAYERS, HEADS, WIDTH).to(device)
    for name, parameter in model.named_parameters():
        wave = (data(len(name), *parameter.shape) * 1000).sin()
        parameter.data.copy_(1 + wave / 8 if re.search("norm.*weight", name) else wave / 8)
    text, starts = positions(4096, CHARACTERS), positions(BATCH, 4096 - CONTEXT).unsqueeze(1)
    offsets = torch.arange(CONTEXT, device=device)
    optimizer, results = torch.optim.AdamW(model.parameters(), lr=1e-4), []

    def step() -> Tensor:
        places = starts + offsets
        loss = F.cross_entropy(model(text[places]).flatten(0, 1), text[places + 1].flatten())
        optimizer.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        if len(results) < 2:
            results.append(torch.stack([loss.detach(), norm]))
        return results[-1]

    return step
