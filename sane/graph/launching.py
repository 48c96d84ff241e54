"""What the tuned primitives share: handing tensors to kernels, and entering autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function, function

from sane.graph.compiling import Kernel

_NO_ROWS = np.empty((0, 0), dtype=np.float32)


def launch(kernel: Kernel, work: int, *arguments: Any) -> None:
    """Autograd is off in here, which lets a tensor that needs gradients be viewed as an array."""
    arrays = [
        value.contiguous().numpy() if isinstance(value, Tensor) else _NO_ROWS if value is None else value
        for value in arguments
    ]
    kernel(torch.get_num_threads(), work, *arrays)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """torch's guard against second derivatives, entered only where one might be asked for."""
    guarded = function.once_differentiable(backward)
    return lambda *arguments: (guarded if torch.is_grad_enabled() else backward)(*arguments)


class _Forgetful:
    """Stands in for autograd's context when nothing will be differentiated."""

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...

    def set_materialize_grads(self, value: bool) -> None: ...


class Primitive(Function):
    @classmethod
    def run(cls, *arguments: Any) -> Any:
        """`apply`, without its preparations for torch.func, and without any bookkeeping where gradients are off."""
        if torch.is_grad_enabled():
            return super(Function, cls).apply(*arguments)  # type: ignore[misc]
        return cls.forward(_Forgetful(), *arguments)
