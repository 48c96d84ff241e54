"""Searching and training from start to finish: data in, a run folder out."""
