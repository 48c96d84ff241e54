"""The baselines of link prediction and alignment, and their tuning."""
