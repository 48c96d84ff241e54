"""What can be chosen: the registries, architectures, and search spaces."""
