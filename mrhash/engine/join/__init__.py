"""The hash join."""
