"""Find the best graph neural network for a graph."""

__version__ = "0.1.0"
