"""The passes, in the order in which they run."""

from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import Canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.sharing.cones import FoldCones
from xlsshare.transforms.sharing.cones.shared_gates import DuplicateSharedGates
from xlsshare.transforms.sharing.operators import FoldOperators
from xlsshare.transforms.split_sums import SplitSums

# What any synthesis tool would do too. The "before" figures describe the design after these.
BASELINE: list[Pass] = [Canonicalize(Level.WIDTHS)]

# Every candidate starts with these.
PREPARE: list[Pass] = [Canonicalize(Level.IDIOMS)]

# Each variant gives one candidate, unless its passes change nothing. They may or may not pay, and
# that shows only at the end.
VARIANTS: dict[str, list[Pass]] = {
    "plain": [],
    "cones": [DuplicateSharedGates(), FoldCones()],
    "split-sums": [SplitSums()],
}

# Every candidate ends with these.
FINISH: list[Pass] = [Canonicalize(Level.NESTS), FoldOperators()]
