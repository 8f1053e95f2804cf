"""Says in words how a member is adapted to its unit."""

from xlsshare.transforms.remarks import Fold, Operator
from xlsshare.transforms.sharing.merging import CONE

_SIGN_CHECK = "corrected if the signs differ"
# By the mapping's name and the member's op. An empty text means that the op needs no adapter.
_WORDS = {
    ("SumOnAdder", "add"): "",
    ("SumOnAdder", "sub"): "one operand inverted",
    ("SumInPlace", "add"): "on the unit's upper bits",
    ("SumInPlace", "sub"): "one operand inverted, on the unit's upper bits",
    ("OrderingOnAdder", "ult"): "the borrow of a subtraction",
    ("OrderingOnAdder", "slt"): f"the borrow of a subtraction, {_SIGN_CHECK}",
    ("OnComparator", "eq"): "",
    ("OnComparator", "ult"): "",
    ("OnComparator", "slt"): f"compared as unsigned, {_SIGN_CHECK}",
    ("OnDivider", "udivmod"): "",
    ("OnDivider", "sdivmod"): "signs taken off the operands, and put back on the results",
    ("OnMultiplier", "umul"): "factors zero-extended",
    ("OnMultiplier", "smul"): "factors sign-extended",
    ("SignedOnUnsigned", "smul"): "multiplied as unsigned, corrected for each negative factor",
    ("OnRightShifter", "shl"): "mirrored going in and coming out",
    ("OnRightShifter", "shr"): "zeros put above the value",
    ("OnRightShifter", "sra"): "copies of the sign put above the value",
    ("LeftShiftAsWindow", "shl"): "zeros put below the value, and shifted right",
    ("OnLeftShifter", "shl"): "",
}
_PLAIN_ON_THEIR_OWN_OP = ("OnMultiplier", "OnRightShifter")
_NO_ADAPTER = ("", "OnItsOwnOp")


def how_adapted(member: Operator, fold: Fold) -> str:
    """Say how a member uses its unit, such as "one operand inverted"."""
    if member.merged_into:
        return f"merged into {member.merged_into.rpartition('/')[2]}"
    if member.mapping == CONE:
        return "as it is"
    is_own_op = member.mapping in _PLAIN_ON_THEIR_OWN_OP and member.op == fold.unit
    words = ""
    if not is_own_op and member.mapping not in _NO_ADAPTER:
        words = _WORDS.get((member.mapping, member.op), f"by the mapping {member.mapping}")
    return words or ("widened" if member.width < fold.width else "as it is")
