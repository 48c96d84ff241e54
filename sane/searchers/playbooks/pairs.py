"""What the playbooks of edges, links and alignments share: each reads the states of two nodes."""

from dataclasses import replace
from typing import ClassVar

from sane.searchers.playbooks.node import block_named
from sane.searchers.playbooks.typed import TypedPlaybook
from sane.space.architecture import NONE, Architecture
from sane.space.space import Space, name_of

_SAMPLERS = ("full", "neighbor")


class PairPlaybook(TypedPlaybook):
    subject: ClassVar[str]  # the kind of problem, to begin a sentence

    def narrowed(self, space: Space) -> Space:
        space = super().narrowed(space)
        samplers = [each for each in space.listed("sampler") if name_of(each) in _SAMPLERS]
        usable = {"sampler": samplers or [_SAMPLERS[self.sampled]], "propagation": ["none"], "subgraphs": ["none"]}
        inputs = tuple(each for each in space.inputs if not block_named(name_of(each)).late)
        return replace(space.listing(usable), inputs=inputs)

    def refusal(self, architecture: Architecture) -> str | None:
        if architecture.sampler.name not in _SAMPLERS:
            return f"{self.subject} needs the states of both nodes of each pair.\nUse the sampler full or neighbor."
        if architecture.propagation != NONE or architecture.subgraphs != NONE:
            return f'{self.subject} has no use for "propagation" or "subgraphs".\nLeave them out.'
        if late := [choice.name for choice in architecture.inputs if block_named(choice.name).late]:
            return f"{self.subject} has no labelled nodes, which the input {late[0]} needs.\nLeave it out."
        return super().refusal(architecture)
