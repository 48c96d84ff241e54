"""Each aggregator as a formula on a dense A of receivers × senders. `p` holds its parameters by name."""

import torch
from torch.nn.functional import leaky_relu


def affine(p, name, x):
    return x @ p[f"{name}.weight"].T + p.get(f"{name}.bias", 0)


def looped(a):
    return a + torch.eye(len(a))


def gcn(p, a, x):
    scale = looped(a).sum(1).rsqrt()
    return (scale[:, None] * looped(a) * scale) @ (x @ p["linear.weight"].T) + p["linear.bias"]


def sage(pool):
    return lambda p, a, x: affine(p, "own", x) + affine(p, "neighbours", pool(a, x))


def mean(a, x):
    return (a / a.sum(1, keepdim=True)).nan_to_num() @ x


def largest(a, x):
    return torch.stack([x[row > 0].amax(0) if row.any() else 0 * x[0] for row in a])


def gin(p, a, x):
    return affine(p, "second", affine(p, "first", x + a @ x).relu())


def attention(score):
    """`score(z, vectors)` gives one head's [receivers, senders]. Head h has channels h, h + heads, etc."""

    def formula(p, a, x):
        z, heads = affine(p, "linear", x), p["attention.sending"].shape[1]
        out = torch.zeros_like(z)
        for head in range(heads):
            vectors = {name.split(".")[1]: p[name][:, head] for name in p if name.startswith("attention.")}
            own = z[:, head::heads]
            shares = looped(a) * score(own, **vectors).exp()
            out[:, head::heads] = shares / shares.sum(1, keepdim=True) @ own
        return out + p["bias"]

    return formula


def additive(z, receiving, sending):
    return leaky_relu((z @ receiving)[:, None] + (z @ sending)[None], 0.2)


def geniepath(p, a, x):
    breadth = {name.removeprefix("breadth."): value for name, value in p.items() if "breadth" in name}
    t = attention(additive)(breadth, a, x).tanh()
    memory = affine(p, "input_gate", t).sigmoid() * affine(p, "cell", t).tanh()
    return affine(p, "output_gate", t).sigmoid() * memory.tanh()


FORMULAS = {
    "gcn": gcn,
    "sage_mean": sage(mean),
    "sage_sum": sage(torch.matmul),
    "sage_max": sage(largest),
    "gin": gin,
    "gat": attention(additive),
    "gat_sym": attention(lambda z, **vectors: additive(z, **vectors) + additive(z, **vectors).T),
    "gat_cos": attention(lambda z, receiving, sending: (z * receiving) @ (z * sending).T),
    "gat_linear": attention(lambda z, sending: (z @ sending).tanh()[None]),
    "gat_gen_linear": attention(
        lambda z, receiving, sending, mix: ((z * receiving)[:, None] + (z * sending)[None]).tanh() @ mix
    ),
    "geniepath": geniepath,
    "none": lambda p, a, x: affine(p, "linear", x),
}
