import torch

from sane.nn.mixture import mixture


def test_the_mixture_is_the_weighted_sum_and_has_its_gradients():
    generator = torch.Generator().manual_seed(0)
    weights, *outs = (torch.randn(shape, generator=generator).double().requires_grad_() for shape in (3, *[(4, 5)] * 3))
    torch.testing.assert_close(mixture(weights, outs), torch.einsum("k,kij->ij", weights, torch.stack(outs)))
    assert torch.autograd.gradcheck(lambda weights, *outs: mixture(weights, list(outs)), (weights, *outs))
