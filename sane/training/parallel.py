"""How a step's work is shared: by one process, or by those of torchrun."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, distributed, nn

from sane.sampling.batch import Batch
from sane.sampling.drawing import Batches

Gradients = Sequence[Tensor | None]


class Alone:
    def __init__(self, network: nn.Module) -> None:
        self.module = network

    def share(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return batches

    def differentiate(self, loss: Tensor, parameters: list[Tensor]) -> tuple[float, Gradients]:
        """The loss as a number, and its gradients."""
        return loss.item(), torch.autograd.grad(loss, parameters, allow_unused=True)


class DataParallel(Alone):
    """Every process ends each step with the same loss, gradients and running statistics, so all decide alike."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__(nn.parallel.DistributedDataParallel(network, find_unused_parameters=True))
        self.rank, self.world = distributed.get_rank(), distributed.get_world_size()

    def share(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        """As many for each process; the first ones are used again to make up the number."""
        numbers = range(self.rank, self.world * math.ceil(len(batches) / self.world), self.world)
        return Batches(batches.__getitem__, [number % len(batches) for number in numbers])

    def differentiate(self, loss: Tensor, parameters: list[Tensor]) -> tuple[float, Gradients]:
        self.module.zero_grad()
        loss.backward()
        mean = loss.detach().clone()
        for tensor in (mean, *filter(torch.is_floating_point, self.module.buffers())):
            distributed.all_reduce(tensor)
            tensor.div_(self.world)
        return mean.item(), [parameter.grad for parameter in parameters]
