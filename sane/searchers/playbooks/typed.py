"""The playbook of a node task on a typed graph."""

from sane.searchers.playbooks.node import Playbook


class TypedPlaybook(Playbook): ...
