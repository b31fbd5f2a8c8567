"""Hash-based MapReduce for Hadoop Streaming, built on mrjob."""

import os

from . import importing
from .shipping import node

# Before anything that a wrong Python or processor would fail on less clearly.
node.check(os.path.dirname(os.path.dirname(__file__)))
importing.prepare()

from . import folds
from .folds import Fold
from .job import MRJob
from .joins import Join
from .step import InputSplit, MRStep

__all__ = ["Fold", "InputSplit", "Join", "MRJob", "MRStep", "folds"]
