"""The optimiser of a recipe."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from .recipes import Recipe

#: Thinner weights, such as a head's, are left to AdamW.
_MUON_MIN_SIDE = 32


def _rows(weight: Tensor) -> Tensor:
    """One row per output. It shares the memory of a linear layer's weight, or of a channels-last filter."""
    return weight.detach().movedim(1, -1).view(len(weight), -1)


def _groups(peaks: Iterable[tuple[Tensor, float]]) -> list[dict[str, Any]]:
    """One parameter group for each peak learning rate."""
    groups: dict[float, list[Tensor]] = {}
    for parameter, peak in peaks:
        groups.setdefault(peak, []).append(parameter)
    return [{"params": parameters, "peak": peak} for peak, parameters in groups.items()]


class Optimiser(torch.optim.Optimizer):
    """AdamW and, if the recipe says so, Muon for the matrices and filters, given each parameter's peak learning rate.

    They are one optimiser so that a gradient scaler skips both or neither.
    """

    def __init__(self, peaks: Mapping[Tensor, float], recipe: Recipe) -> None:
        super().__init__(list(peaks), {})
        weights = [each for each in peaks if recipe.muon and each.ndim > 1]
        self.matrices = {each: _rows(each) for each in weights if min(_rows(each).shape) >= _MUON_MIN_SIDE}
        rest = _groups((each, peak) for each, peak in peaks.items() if each not in self.matrices)
        #: By the key that each one's state has in a checkpoint.
        self.parts: dict[str, torch.optim.Optimizer] = {
            "optimiser": torch.optim.AdamW(rest, betas=recipe.betas, weight_decay=recipe.weight_decay, fused=True)
        }
        if recipe.muon:
            self.parts["muon"] = torch.optim.Muon(
                _groups((matrix, peaks[each]) for each, matrix in self.matrices.items()),
                weight_decay=recipe.weight_decay,
                momentum=recipe.betas[0],
                adjust_lr_fn="match_rms_adamw",
            )

    @property
    def learning_rate(self) -> float:
        return max(group["lr"] for group in self.parts["optimiser"].param_groups)

    def scale_learning_rates(self, share_of_peak: float) -> None:
        for part in self.parts.values():
            for group in part.param_groups:
                group["lr"] = group["peak"] * share_of_peak

    def step(self, closure: Any = None) -> Any:
        for parameter, matrix in self.matrices.items():
            matrix.grad = None if parameter.grad is None else _rows(parameter.grad)
        for part in self.parts.values():
            part.step()
