"""Importing this registers every built-in sampler."""

from sane.sampling import full

__all__ = ["full"]
