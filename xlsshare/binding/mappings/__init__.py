"""Which ops can stand on which unit. One file holds the mappings onto each kind of unit."""

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.binding.mappings.adders import ADDER_MAPPINGS
from xlsshare.binding.mappings.comparators import COMPARATOR_MAPPINGS
from xlsshare.binding.mappings.dividers import DIVIDER_MAPPINGS
from xlsshare.binding.mappings.multipliers import MULTIPLIER_MAPPINGS
from xlsshare.binding.mappings.shifters import SHIFTER_MAPPINGS


def default_mapper() -> NodeEquivalenceMapper:
    """A new mapper with every built-in mapping."""
    return NodeEquivalenceMapper(
        *DIVIDER_MAPPINGS,
        *MULTIPLIER_MAPPINGS,
        *SHIFTER_MAPPINGS,
        *ADDER_MAPPINGS,
        *COMPARATOR_MAPPINGS,
    )
