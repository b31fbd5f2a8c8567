"""A job's protocols, applied to whole columns."""
