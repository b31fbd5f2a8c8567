"""Hash-based MapReduce for Hadoop Streaming, built on mrjob."""

from .system import importing

importing.prepare()

from . import folds
from .folds import Fold
from .job import MRJob
from .step import InputSplit, Join, MRStep

__all__ = ["Fold", "InputSplit", "Join", "MRJob", "MRStep", "folds"]
