"""The losses that a ranking can be trained with."""
