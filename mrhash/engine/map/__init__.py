"""The map side of a task: from lines of input to packs."""
