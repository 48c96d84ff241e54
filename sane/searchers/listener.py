"""How a search tells whoever is watching. This base class is the listener of a quiet run."""

from sane.searchers.bench import Job
from sane.searchers.records import Trial
from sane.training.loop import Checkpoint, Training


class Listener:
    def note(self, line: str) -> None:
        """A fact worth keeping on the screen."""

    def stage(self, name: str) -> None:
        """What is being done now."""

    def standing(self, best: Trial, trials: int, metric: str) -> None:
        """The best candidate so far, and how many have been trained."""

    def reached(self, job: Job, checkpoint: Checkpoint) -> None:
        """Called from the workers whenever a job has trained."""

    def advance(self, share_done: float, steady: bool = True) -> None:
        """How much of the whole command is done, and whether that grows evenly with time."""

    def tick(self, training: Training) -> None:
        """Called from the workers after every step."""
