"""Hashing, numbering and sorting whole Arrow arrays at a time."""
