"""The run folder: writing it, loading it, exporting from it."""
