"""Strategies that pick an architecture from a space, and what they share."""
