"""Networks that run on a bag of subgraphs. Importing this registers every built-in choice."""

from sane.space.registry import SUBGRAPHS


@SUBGRAPHS.register("none")
class NoSubgraphs:
    """Ordinary message passing."""

    def __init__(self) -> None: ...
