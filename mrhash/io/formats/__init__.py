"""The formats in which a `mapper_batch` can take its input. Import a new one here."""

from . import lines, words  # noqa: F401
