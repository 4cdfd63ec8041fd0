"""The twin of tagger_steps.lua, in PyTorch."""

import sys

import torch
from torch import Tensor, nn

training, device = sys.argv[1] == "train", sys.argv[2]
steps, batch, length, words, width, tags = map(int, sys.argv[3:])

embedding, head = nn.Embedding(words, width), nn.Linear(2 * width, tags)
lstm = nn.LSTM(width, width, bidirectional=True, batch_first=True)
model = nn.ModuleList([embedding, lstm, head]).to(device)
for name, parameter in model.named_parameters():
    wave = (torch.arange(parameter.numel(), dtype=torch.float64) ** 2 + len(name)).sin()
    parameter.data.copy_(wave.view(parameter.shape) / (1 if len(parameter) == words else 8))
places = torch.arange(batch * length, device=device)
sentences, labels = (places * places % words).view(batch, length), places * places % words % tags
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)


def compute_loss() -> Tensor:
    return nn.functional.cross_entropy(head(lstm(embedding(sentences))[0]).flatten(0, 1), labels)


def step() -> Tensor:
    if not training:
        with torch.inference_mode():
            return compute_loss()
    optimizer.zero_grad()
    loss = compute_loss()
    loss.backward()
    optimizer.step()
    return loss


for _ in sys.stdin:
    for _ in range(steps - 1):
        step()
    print(step().item(), flush=True)
