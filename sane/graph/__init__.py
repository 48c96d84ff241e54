"""The sparse adjacency, and the few differentiable primitives that networks are built from."""
