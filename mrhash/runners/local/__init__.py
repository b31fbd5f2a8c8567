"""The inline and local runners."""
