"""Trial-based searchers. They see only named decisions and merits, so they run on lookup tables as on graphs."""

import random
from abc import ABC, abstractmethod

from sane.space.space import Chooser


class Proposer(ABC):
    """Several proposals may be out at once, and their merits may come back in another order.

    All randomness must come from `seed`: a search resumes by making the same calls again.
    """

    def __init__(self, seed: int) -> None:
        self.seed, self.rng = seed, random.Random(seed)

    @abstractmethod
    def propose(self, number: int) -> Chooser:
        """Proposal `number`, as a function from each decision's name and domain to one of the domain's values."""

    def learn(self, number: int, merit: float) -> None:  # noqa: B027
        """Higher is better. A proposal that failed, or that did not fit, has minus infinity."""
