"""Network inputs computed from the graph."""
