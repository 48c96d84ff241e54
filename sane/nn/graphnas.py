"""The aggregators of the spaces that the SANE paper compares its own with."""
