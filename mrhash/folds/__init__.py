"""`Fold`, a reducer that takes its values one at a time, and the built-in folds.

To add a fold, subclass `Fold` in a new file here (counts.py is the shortest model), and import it
below. It then runs in Python. `KernelUse`, in base.py, says how to make it run on Arrow columns.
Every job imports this package, so nothing in it may import Arrow or NumPy.
"""

from .base import Fold as Fold
from .base import FoldSpec as FoldSpec
from .base import Pairs as Pairs
from .base import fold_factory as fold_factory
from .base import is_fold as is_fold
from .counts import Count as Count
from .distinct import Distinct as Distinct
from .extremes import Max as Max
from .extremes import Min as Min
from .means import Mean as Mean
from .sums import Sum as Sum
from .top_k import TopK as TopK
