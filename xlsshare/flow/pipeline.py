"""The passes, in the order in which they run."""

from xlsshare.transforms.arithmetic.add_or_subtract import AddOrSubtract
from xlsshare.transforms.arithmetic.complex_products import ShareComplexProducts
from xlsshare.transforms.arithmetic.constant_divisions import (
    ChainDivisions,
    RemaindersFromQuotients,
)
from xlsshare.transforms.arithmetic.distributing import DistributeProducts
from xlsshare.transforms.arithmetic.factoring import FactorProducts
from xlsshare.transforms.arithmetic.narrow_selects import SelectOperands
from xlsshare.transforms.arithmetic.opposite_differences import NegateDifferences
from xlsshare.transforms.arithmetic.spelled_comparisons import RecognizeComparisons
from xlsshare.transforms.arithmetic.split_products import PackProducts, SplitProducts
from xlsshare.transforms.arithmetic.split_sums import SplitSums
from xlsshare.transforms.arithmetic.staged_shifts import RecognizeShifts
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import Canonicalize
from xlsshare.transforms.canonicalize.ladders import PageLadders
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.conditional.after_selects import OperateAfterSelects
from xlsshare.transforms.conditional.narrowing import NarrowByUse
from xlsshare.transforms.linear.parities import ShareParities
from xlsshare.transforms.linear.sums import ShareSums
from xlsshare.transforms.sequential.guards import GuardRegisters
from xlsshare.transforms.sequential.narrowing import NarrowRegisters
from xlsshare.transforms.sequential.parallel_selects import LowerParallelSelects
from xlsshare.transforms.sequential.registers import ShareRegisters
from xlsshare.transforms.sharing.cones import FoldCones
from xlsshare.transforms.sharing.cones.shared_gates import DuplicateSharedGates
from xlsshare.transforms.sharing.lookups import FoldLookups
from xlsshare.transforms.sharing.operators import FoldOperators
from xlsshare.transforms.sharing.read_ports import FoldReadPorts
from xlsshare.transforms.sharing.restating import RestateSteering

# What any synthesis tool would do too. The original's delay is that of the design after these.
BASELINE: list[Pass] = [PageLadders(), Canonicalize(Level.WIDTHS)]

# In place of all that follows, for a schedule of repeated stages.
AS_WRITTEN: list[Pass] = [AddOrSubtract(), Canonicalize(Level.IDIOMS)]

# Every candidate starts with these.
PREPARE: list[Pass] = [Canonicalize(Level.IDIOMS), FoldReadPorts(), FoldLookups()]

# These share what is needed at the same time. Each keeps only the changes that pay.
COMMON_TERMS: list[Pass] = [
    RecognizeComparisons(),
    NarrowByUse(),
    OperateAfterSelects(),
    ChainDivisions(),
    ShareComplexProducts(),
    ShareSums(),
    ShareParities(),
]

# The plain candidate has none of these. Each variant gives another, unless it changes nothing. It
# may or may not pay, which shows only at the end. Those that pay are also tried together.
VARIANTS: dict[str, list[Pass]] = {
    "staged-shifts": [RecognizeShifts()],
    "narrow-selects": [SelectOperands()],
    "factors": [FactorProducts()],
    "split-products": [SplitProducts()],
    "packed-products": [PackProducts()],
    "cones": [DuplicateSharedGates(), FoldCones()],
    "split-sums": [SplitSums()],
    "opposite-differences": [NegateDifferences()],
    "distributed": [DistributeProducts()],
    "common-terms": COMMON_TERMS,
}

# These variants pay, or do not, with no fold. In a large graph they can wait until after the folds.
TRIED_LAST = ("narrow-selects", "common-terms")
# Folding leaves other operators for these than they had before it, so they always run again.
TRIED_AGAIN = ("common-terms",)

# Every candidate ends with these.
FINISH: list[Pass] = [Canonicalize(Level.NESTS), FoldOperators()]

# With `--sequential`, every candidate has the first and the last list, and the variants are tried.
# Registers that merge first make operands equal; those that merge last see which units feed them.
SEQUENTIAL_PREPARE: list[Pass] = [NarrowRegisters()]
SEQUENTIAL_VARIANTS: dict[str, list[Pass]] = {
    "guards": [GuardRegisters()],
    "registers-first": [ShareRegisters()],
}
SEQUENTIAL_FINISH: list[Pass] = [ShareRegisters(), FoldOperators()]

# These run on the selected candidate alone. They change its form, and not its estimate.
FOR_PEOPLE: list[Pass] = [RestateSteering()]
LOWER: list[Pass] = [RemaindersFromQuotients(), LowerParallelSelects()]
