"""The playbooks of link prediction and of entity alignment."""

from sane.searchers.playbooks.typed import TypedPlaybook


class LinkPlaybook(TypedPlaybook): ...


class AlignmentPlaybook(TypedPlaybook): ...
