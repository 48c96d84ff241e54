"""Aggregators, and the one network that holds them."""
