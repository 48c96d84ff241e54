"""Propagation that is kept apart from the layers."""
