"""Each aggregator as a formula on a dense A of receivers × senders. `p` holds its parameters by name."""

import torch
from torch.nn.functional import leaky_relu


def affine(p, name, x):
    return x @ p[f"{name}.weight"].T + p.get(f"{name}.bias", 0)


def within(p, module):
    return {name.removeprefix(f"{module}."): value for name, value in p.items() if name.startswith(f"{module}.")}


def looped(a):
    return a + torch.eye(len(a))


def normalised(a):
    scale = looped(a).sum(1).rsqrt()
    return scale[:, None] * looped(a) * scale


def gcn(p, a, x):
    return normalised(a) @ (x @ p["linear.weight"].T) + p["linear.bias"]


def lightgcn(p, a, x):
    scale = a.sum(1).rsqrt().nan_to_num(posinf=0)
    smoothed = scale[:, None] * a * scale @ x
    return affine(p, "resize", smoothed) if p else smoothed


def sage(pool):
    return lambda p, a, x: affine(p, "own", x) + affine(p, "neighbours", pool(a, x))


def mean(a, x):
    return (a / a.sum(1, keepdim=True)).nan_to_num() @ x


def largest(a, x):
    return torch.stack([x[row > 0].amax(0) if row.any() else 0 * x[0] for row in a])


def gin(p, a, x):
    return affine(p, "second", affine(p, "first", x + a @ x).relu())


def attention(score, pool=torch.matmul):
    """`score(z, vectors)` gives one head's [receivers, senders]. Head h has channels h, h + heads, etc."""

    def formula(p, a, x):
        z, heads = affine(p, "linear", x), p["attention.sending"].shape[1]
        out = torch.zeros_like(z)
        for head in range(heads):
            vectors = {name: value[:, head] for name, value in within(p, "attention").items()}
            own = z[:, head::heads]
            shares = looped(a) * score(own, **vectors).exp()
            out[:, head::heads] = pool(shares / shares.sum(1, keepdim=True), own)
        return out + p["bias"]

    return formula


def additive(z, receiving, sending):
    return leaky_relu((z @ receiving)[:, None] + (z @ sending)[None], 0.2)


def geniepath(p, a, x):
    t = attention(additive)(within(p, "breadth"), a, x).tanh()
    memory = affine(p, "input_gate", t).sigmoid() * affine(p, "cell", t).tanh()
    return affine(p, "output_gate", t).sigmoid() * memory.tanh()


SCORES = {
    "gat": additive,
    "sym_gat": lambda z, **vectors: additive(z, **vectors) + additive(z, **vectors).T,
    "cos": lambda z, receiving, sending: (z * receiving) @ (z * sending).T,
    "linear": lambda z, sending: (z @ sending).tanh()[None],
    "gen_linear": lambda z, receiving, sending, mix: ((z * receiving)[:, None] + (z * sending)[None]).tanh() @ mix,
}


def perceptron(p, x):
    for index in range(len(within(p, "mlp")) // 2):
        x = affine(p, f"mlp.{2 * index}", x.relu() if index else x)
    return x


def graphnas(p, a, x, heads=None, weighting="gat", pool="sum"):
    def pooled(shares, z):
        if pool == "max":
            return (shares[:, :, None] * z).masked_fill(looped(a)[:, :, None] == 0, -torch.inf).amax(1)
        return shares @ z / (looped(a).sum(1, keepdim=True) if pool == "mean" else 1)

    own = within(p, "weighting")
    if weighting in SCORES:
        out = attention(SCORES[weighting], pooled)(own, a, x)
    else:
        out = pooled(normalised(a) if weighting == "gcn" else looped(a), affine(own, "linear", x)) + own["bias"]
    return torch.hstack([perceptron(p, out[:, head::heads]) for head in range(heads)]) if pool == "mlp" else out


FORMULAS = {
    "gcn": gcn,
    "lightgcn": lightgcn,
    "sage_mean": sage(mean),
    "sage_sum": sage(torch.matmul),
    "sage_max": sage(largest),
    "gin": gin,
    "gat": attention(SCORES["gat"]),
    "gat_sym": attention(SCORES["sym_gat"]),
    "gat_cos": attention(SCORES["cos"]),
    "gat_linear": attention(SCORES["linear"]),
    "gat_gen_linear": attention(SCORES["gen_linear"]),
    "geniepath": geniepath,
    "none": lambda p, a, x: affine(p, "linear", x),
    "graphnas": graphnas,
    "mlp": lambda p, a, x: perceptron(p, x + a @ x),
}
