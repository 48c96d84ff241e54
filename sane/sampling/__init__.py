"""From a graph to the batches that a network runs on."""
