"""The training loop of both screening networks."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F
from torch.optim.lr_scheduler import OneCycleLR

from panoexport.runtime import progress


def fit(
    predict: Callable[[Tensor], Tensor], batch_at: Callable[[int], tuple[Tensor, Tensor]], schedule: OneCycleLR
) -> None:
    """Take every step of `schedule` with its optimiser.

    Args:
        predict: from a batch's inputs to [B, 2] log odds.
        batch_at: from a step's number to its inputs and their [B, 2] labels.
    """
    for step in progress.track(range(schedule.total_steps), "Training"):
        inputs, labels = batch_at(step)
        loss = F.binary_cross_entropy_with_logits(predict(inputs), labels)
        schedule.optimizer.zero_grad()
        loss.backward()
        schedule.optimizer.step()
        schedule.step()
