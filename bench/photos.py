"""An epoch of augmented JPEG photos, beside PyTorch's DataLoader with as many workers as there are threads.

PyTorch's workers persist, and the first epoch, which starts them, does not count. The crops are random, so only the
means of the epochs are compared. Run as a script, this is PyTorch's side.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from programs import LUA, timed_lines
from report import Report

PHOTOS, WIDTH, HEIGHT = 1024, 500, 375  # ImageNet's commonest size


def write_photos(folder: Path) -> None:
    """Blotches with grain, which take about 100 KB each, as ImageNet's photos do."""
    import numpy
    from PIL import Image

    generator = numpy.random.default_rng(1)
    for i in range(PHOTOS):
        blotches = Image.fromarray(generator.integers(40, 216, (12, 16, 3), numpy.uint8)).resize((WIDTH, HEIGHT))
        grain = generator.integers(0, 40, (HEIGHT, WIDTH, 1), numpy.uint8)
        path = folder / str(i % 8) / f"{i}.jpg"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(numpy.asarray(blotches) + grain).save(path, quality=90)


def photos(report: Report, options: argparse.Namespace) -> None:
    if options.device != "cpu":
        return
    with tempfile.TemporaryDirectory() as folder:
        write_photos(Path(folder))
        scripts = {"tocha": [LUA, "bench/photos.lua"], "torch": [sys.executable, "-B", __file__]}
        epochs = {
            name: timed_lines([*script, folder, str(options.threads)], options.runs + 1)[1:]
            for name, script in scripts.items()
        }
    times = {name: min(each)[0] for name, each in epochs.items()}
    differing = [] if abs(float(epochs["tocha"][0][1]) - float(epochs["torch"][0][1])) < 0.02 else ["torch"]
    report.race(f"{PHOTOS} photos, decoded and augmented", times, {"torch": 1}, differing)


class Photos:
    """The steps that torchvision's ImageFolder, RandomResizedCrop, flip, ToTensor and Normalize take, with Pillow."""

    def __init__(self, folder: str) -> None:
        self.paths = sorted(Path(folder).glob("*/*.jpg"))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, i: int) -> tuple[Any, int]:
        import numpy
        import torch
        from PIL import Image

        width, height = WIDTH, HEIGHT
        for _ in range(10):
            area, ratio = WIDTH * HEIGHT * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
            size = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
            if size[0] <= WIDTH and size[1] <= HEIGHT:
                width, height = size
                break
        left, top = random.randint(0, WIDTH - width), random.randint(0, HEIGHT - height)
        with Image.open(self.paths[i]) as photo:
            image = photo.crop((left, top, left + width, top + height)).resize((224, 224), Image.Resampling.BILINEAR)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        values = torch.from_numpy(numpy.array(image)).permute(2, 0, 1).contiguous().float().div_(255)
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
        return values.sub_(mean).div_(deviation), int(self.paths[i].parent.name)


def serve(folder: str, workers: int) -> None:
    from torch.utils.data import DataLoader

    loader = DataLoader(Photos(folder), 32, True, num_workers=workers, persistent_workers=True)
    for _ in sys.stdin:
        print(sum(images.mean().item() for images, _ in loader) / len(loader), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
