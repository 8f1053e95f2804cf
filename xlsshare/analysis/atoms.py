"""The variables of a condition. An *atom* is a bit that is not looked into.

It is an input, a bit of state, or the result of an operator that is too costly to decode. It may
also be a bit of a *code*, which numbers the bits of a one-hot group: see `one_hot.py`.
"""

from xlsshare.ir.runs import Run
from xlsshare.solvers.bdd import Variable

# An atom is its node's position, followed by a bit number. Codes have a high bit set as well,
# which puts them nearest the root of any diagram.
_NUMBER_BITS, _NODE_BITS = 24, 32
_CODE = 1 << _NUMBER_BITS + _NODE_BITS


def atom_of(node: int, number: int) -> Variable:
    return Variable(node << _NUMBER_BITS | number)


def code_atom(node: int, number: int) -> Variable:
    return Variable(_CODE | atom_of(node, number))


def is_code(atom: Variable) -> bool:
    return atom >= _CODE


def node_of(atom: Variable) -> int:
    return atom % _CODE >> _NUMBER_BITS


def run_of(atom: Variable) -> Run:
    assert not is_code(atom), "no node carries a code"
    return Run(node_of(atom), atom % (1 << _NUMBER_BITS), 1)
