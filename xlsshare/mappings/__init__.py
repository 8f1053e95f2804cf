"""Which ops can stand on which unit. One file holds the mappings onto each kind of unit."""

from xlsshare.mappings.adders import ADDER_MAPPINGS
from xlsshare.mappings.comparators import COMPARATOR_MAPPINGS
from xlsshare.mappings.dividers import DIVIDER_MAPPINGS
from xlsshare.mappings.mapper import NodeEquivalenceMapper
from xlsshare.mappings.multipliers import MULTIPLIER_MAPPINGS
from xlsshare.mappings.shifters import SHIFTER_MAPPINGS


def default_mapper() -> NodeEquivalenceMapper:
    """A new mapper with every built-in mapping."""
    return NodeEquivalenceMapper(
        *DIVIDER_MAPPINGS,
        *MULTIPLIER_MAPPINGS,
        *SHIFTER_MAPPINGS,
        *ADDER_MAPPINGS,
        *COMPARATOR_MAPPINGS,
    )
