"""Random search."""

from sane.searchers.proposer import Proposer
from sane.space.registry import SEARCHERS
from sane.space.space import Chooser, draw


@SEARCHERS.register("random")
class RandomSearch(Proposer):
    """Every decision is drawn uniformly."""

    def propose(self, number: int) -> Chooser:
        return lambda _, domain: draw(domain, self.rng)
