"""From a user's input to a checked graph, its labels and their split."""
