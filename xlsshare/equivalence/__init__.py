"""Which ops can stand on which unit. One file holds the mappings onto each kind of unit."""

from xlsshare.equivalence.adders import ADDER_MAPPINGS
from xlsshare.equivalence.comparators import COMPARATOR_MAPPINGS
from xlsshare.equivalence.dividers import DIVIDER_MAPPINGS
from xlsshare.equivalence.mapper import NodeEquivalenceMapper
from xlsshare.equivalence.multipliers import MULTIPLIER_MAPPINGS
from xlsshare.equivalence.shifters import SHIFTER_MAPPINGS


def default_mapper() -> NodeEquivalenceMapper:
    """A new mapper with every built-in mapping."""
    return NodeEquivalenceMapper(
        *DIVIDER_MAPPINGS,
        *MULTIPLIER_MAPPINGS,
        *SHIFTER_MAPPINGS,
        *ADDER_MAPPINGS,
        *COMPARATOR_MAPPINGS,
    )
