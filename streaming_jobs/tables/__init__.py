"""Reads and writes delimited text, as people save it. Every value keeps its bytes."""
