"""Which ops can stand on which unit. One file holds the mappings onto each kind of unit."""

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.binding.mappings.adders import OrderingOnAdder, SumInPlace, SumOnAdder
from xlsshare.binding.mappings.comparators import OnComparator
from xlsshare.binding.mappings.dividers import OnDivider
from xlsshare.binding.mappings.multipliers import OnMultiplier, SignedOnUnsigned
from xlsshare.binding.mappings.shifters import LeftShiftAsWindow, OnLeftShifter, OnRightShifter
from xlsshare.ir.ops import Op


def default_mapper() -> NodeEquivalenceMapper:
    """Return a new mapper with every built-in mapping."""
    return NodeEquivalenceMapper(
        OnDivider(),
        OnMultiplier(Op.UMUL),
        OnMultiplier(Op.SMUL),
        SignedOnUnsigned(),
        OnRightShifter(Op.SRA),
        OnRightShifter(Op.SHR),
        LeftShiftAsWindow(),
        OnLeftShifter(),
        SumOnAdder(),
        SumOnAdder(inverted=True),
        SumInPlace(),
        OrderingOnAdder(),
        OrderingOnAdder(inverted=True),
        OnComparator(),
        OnComparator(inverted=True),
    )
