"""How fast rooms render and networks train.

python benchmarks/learning.py
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from common import median_ms, table

from panoexport import models, training
from panoexport.training.data.samples import Batch
from panoexport.training.rooms import draw_plan, render
from panoexport.training.trainer import Trainer

DEVICE = models.choose_device("auto")
ON_GPU = DEVICE.type == "cuda"


def rates() -> Iterator[tuple[str, float]]:
    yield "Plans drawn, in one process", 1e5 / median_ms(lambda: [draw_plan(seed) for seed in range(100)])
    plans = [draw_plan(seed) for seed in range(32 if ON_GPU else 8)]
    groups = [plans] if ON_GPU else [[plan] for plan in plans]

    def render_all(height: int) -> None:
        for group in groups:
            render(group, height, DEVICE)[-1].image.sum().item()

    for height in (128, 256):
        yield (f"Rooms rendered at {2 * height}x{height}", 1000 * len(plans) / median_ms(partial(render_all, height)))

    def step(trainer: Trainer, batch: Batch) -> None:
        next(iter(trainer.train_step(batch, 0.1).values())).item()

    gpu_cases = [("panolite", 256, 32), ("panobase", 384, 32), ("egformer", 512, 1), ("dopnet", 512, 16)]
    cases = gpu_cases if ON_GPU else [("panolite", 128, 8)]
    for name, height, count in cases:
        trainer = Trainer(
            training.Settings(name, (), {"height": height}, "scratch", precision="bf16"), Path("-"), DEVICE, 0
        )
        batch = Batch.of(render(plans[:count], height, DEVICE), DEVICE)
        label = f"Pictures trained on: {name} at {2 * height}x{height}, batch {count}, bf16, from scratch"
        yield label, 1000 * count / median_ms(partial(step, trainer, batch))


if __name__ == "__main__":
    table([f"On {DEVICE}", "Per second"], rates())
