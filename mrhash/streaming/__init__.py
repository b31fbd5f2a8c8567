"""Runs a hadoop-streaming command, with the user's own programs, on the hash engine."""
