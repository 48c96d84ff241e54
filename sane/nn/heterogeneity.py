"""How a network treats the types of nodes and edges. Importing this registers every built-in choice."""

from sane.space.registry import HETEROGENEITIES


@HETEROGENEITIES.register("blind")
class Blind:
    """Each type has its own input projection, and the layers see no types."""

    def __init__(self) -> None: ...
