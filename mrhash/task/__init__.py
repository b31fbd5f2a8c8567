"""A task's entry point, and the kinds of step that it can run."""
