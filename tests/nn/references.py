"""Comparing a module with a float64 reference that shares its parameters."""

import torch

from tests.graph.checks import assert_all_close, with_gradients


def randomised(module):
    """The module with no parameter left at zero or one, where a mistake could hide."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.copy_(0.3 * torch.randn(parameter.shape, generator=generator))
    return module


def assert_matches(module, run, reference, shape, device, dtype):
    """`run(module, x)` equals `reference(parameters by name, x)`, with the same gradients for both."""
    x = torch.randn(shape, generator=torch.Generator().manual_seed(2))
    parameters = {
        name: value.detach().double().requires_grad_() for name, value in randomised(module).named_parameters()
    }
    ours, theirs = x.to(device, dtype, copy=True).requires_grad_(), x.double().requires_grad_()
    found = with_gradients(run(module.to(device, dtype), ours), [ours, *module.parameters()])
    assert_all_close(found, with_gradients(reference(parameters, theirs), [theirs, *parameters.values()]), dtype)
