"""torch's fused Adam step without its Optimizer class, which takes a second to import and slows small steps."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor


def clipped(gradients: Sequence[Tensor | None], longest: float) -> list[Tensor | None]:
    """Scaled down together, if their L2 norm is above `longest`."""
    scale = (longest / torch.nn.utils.get_total_norm([each for each in gradients if each is not None])).clamp(max=1)
    return [None if each is None else each * scale for each in gradients]


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float, momentum: float = 0.9
    ) -> None:
        self.parameters = list(parameters)
        self.learning_rate, self.weight_decay, self.momentum = learning_rate, weight_decay, momentum
        self._steps = torch.zeros(len(self.parameters), device=self.parameters[0].device)
        self._moments = [
            (torch.zeros_like(parameter), torch.zeros_like(parameter), steps)
            for parameter, steps in zip(self.parameters, self._steps, strict=True)
        ]

    @property
    def state(self) -> list[Tensor]:
        return [tensor for moments in self._moments for tensor in moments]

    @torch.no_grad()
    def apply(self, gradients: Sequence[Tensor | None]) -> None:
        """One step. A parameter without a gradient, off a supernet's path, stays as it is."""
        live = [
            (parameter, gradient.contiguous(), *moments)
            for parameter, gradient, moments in zip(self.parameters, gradients, self._moments, strict=True)
            if gradient is not None
        ]
        parameters, dense_gradients, means, squares, steps = map(list, zip(*live, strict=True))
        if len(live) == len(self.parameters):
            self._steps.add_(1)
        else:
            torch._foreach_add_(steps, 1)
        torch._fused_adam_(
            parameters,
            dense_gradients,
            means,
            squares,
            [],
            steps,
            amsgrad=False,
            beta1=self.momentum,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
