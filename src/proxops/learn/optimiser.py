"""Optimisers, each with its schedule over the share of the run that is done."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_WARM_UP, _COOL_DOWN = 0.02, 0.7  # shares of the run


class Optimiser:
    """Clips, applies and clears a network's gradients.

    Args:
        rate: The learning rate at a share of the run.
    """

    def __init__(
        self,
        network: nn.Module,
        parts: Sequence[torch.optim.Optimizer],
        rate: Callable[[float], float],
        max_norm: float = 10.0,
    ) -> None:
        self._weights, self._parts, self._rate = list(network.parameters()), parts, rate
        self._max_norm = max_norm

    def step(self, progress: float) -> None:
        nn.utils.clip_grad_norm_(self._weights, self._max_norm, foreach=True)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = self._rate(progress)
            part.step()
        for weight in self._weights:
            weight.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


class _Muon(torch.optim.Optimizer):
    """Jordan et al. (2024), with steps the size of AdamW's (Liu et al., 2025).

    PyTorch's works in bfloat16 alone, which takes over half of each step on a processor that must emulate it.
    """

    def __init__(self, weights: Sequence[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": 0.95, "weight_decay": 0.05})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            gradient = weight.grad.movedim(1, -1).flatten(1)
            average = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(gradient))
            direction = _orthogonalise(gradient.lerp(average.lerp_(gradient, 1 - momentum), momentum))
            laid_out = weight.mul_(1 - rate * group["weight_decay"]).movedim(1, -1)
            laid_out.sub_(direction.reshape(laid_out.shape), alpha=0.2 * rate * math.sqrt(max(direction.shape)))


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1 by Newton-Schulz steps, taken on the Gram matrix since that is smaller."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = functional.normalize(matrix, dim=(0, 1), eps=1e-7)
    gram, whole = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    for _ in range(5):
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factor.diagonal().add_(3.4445)
        gram, whole = factor @ gram @ factor, factor @ whole
    return whole @ matrix


def muon(network: nn.Module, peak_rate: float) -> Optimiser:
    """Muon for the hidden convolutions and for linear layers with no bias; AdamW for the rest."""
    convolutions = (module for module in network.modules() if isinstance(module, nn.Conv2d))
    hidden: list[Tensor] = [each.weight for each in convolutions if each.bias is None and each.in_channels > 3]
    linears = (module for module in network.modules() if isinstance(module, nn.Linear))
    hidden += [each.weight for each in linears if each.bias is None]
    others = [weight for weight in network.parameters() if not any(weight is each for each in hidden)]
    parts = [_Muon(hidden), torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)]

    def rate(progress: float) -> float:
        return peak_rate * min(_warm_up(progress), (1 - progress) / _COOL_DOWN)

    return Optimiser(network, parts, rate, 5.0)


def adamw(network: nn.Module, peak_rate: float, decay: float = 0.01) -> Optimiser:
    part = torch.optim.AdamW(network.parameters(), weight_decay=decay, fused=True)
    return Optimiser(network, [part], _cosine(peak_rate))


def _cosine(peak_rate: float) -> Callable[[float], float]:
    return lambda progress: peak_rate * _warm_up(progress) * (1 + math.cos(math.pi * progress)) / 2


def _warm_up(progress: float) -> float:
    return min(0.05 + progress / _WARM_UP, 1)
