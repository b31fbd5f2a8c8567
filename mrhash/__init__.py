"""Hash-based MapReduce for Hadoop Streaming, built on mrjob."""

from . import importing

importing.prepare()

from . import folds
from .folds import Fold
from .job import MRJob
from .joins import Join
from .step import InputSplit, MRStep

__all__ = ["Fold", "InputSplit", "Join", "MRJob", "MRStep", "folds"]
