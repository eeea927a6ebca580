import copy

import pytest
import torch
from torch import nn

from proxops.learn.optimiser import muon


@pytest.mark.parametrize("shape", [(24, 8, 3, 3), (48, 16, 1, 1)])
def test_muon_steps_a_convolution_as_pytorch_steps_its_matrix(shape):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(shape[1], shape[0], shape[2], bias=False), nn.BatchNorm2d(shape[0]))
    weight, optimiser = network[0].weight, muon(network, 0.01)
    before = weight.detach().flatten(1).clone()
    matrix = copy.deepcopy(before)
    reference = torch.optim.Muon([matrix], lr=0.01, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        weight.grad = 0.01 * torch.randn(shape)
        matrix.grad = weight.grad.flatten(1).clone()
        optimiser.step(0.1)
        reference.step()
    assert (weight.flatten(1) - matrix).norm() < 0.02 * (matrix - before).norm()
