import sane
from sane.space.space import Range
from sane.testing import SearcherContract


@sane.searcher("ends")
class Ends(sane.Proposer):
    """A user's own searcher, which takes one end or the other of every range."""

    def propose(self, number):
        return lambda name, domain: self.rng.choice([domain.low, domain.high] if isinstance(domain, Range) else domain)


for name in ("sane", "darts", "random", "bayes", "rl", "rl-shared", "evolution", "ends"):
    globals()[f"Test_{name}"] = type(f"Test_{name}", (SearcherContract,), {"searcher": name})
