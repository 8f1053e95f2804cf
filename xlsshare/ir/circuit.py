"""Makes nodes exactly as they are asked for. The checker uses this where passes use `Builder`."""

from collections.abc import Iterable, Mapping, Sequence

from xlsshare.ir.graph import Node, Pin, node_from
from xlsshare.ir.ops import Op


class Circuit:
    """A growing list of nodes, with no simplification. Values are positions in `nodes`."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.nodes = list(nodes)
        self.sources = {node.pin: at for at, node in enumerate(self.nodes) if node.pin}

    def add(self, op: Op, width: int, *args: int, value: int = 0) -> int:
        self.nodes.append(node_from((op, width, args, value, None)))
        return len(self.nodes) - 1

    def width(self, value: int) -> int:
        return self.nodes[value].width

    def source(self, pin: Pin, width: int) -> int:
        """Give the node of a source, and add it if it is new."""
        if pin not in self.sources:
            self.sources[pin] = len(self.nodes)
            self.nodes.append(Node(Op.SOURCE, width, pin=pin))
        return self.sources[pin]

    def anything(self, width: int) -> int:
        """Add a free variable, which may take any value."""
        return self.source(Pin("free", str(len(self.nodes))), width)

    def const(self, value: int, width: int) -> int:
        return self.add(Op.CONST, width, value=value)

    def slice(self, value: int, low: int, width: int) -> int:
        return value if width == self.width(value) else self.add(Op.SLICE, width, value, value=low)

    def join(self, parts: Sequence[int]) -> int:
        """Concatenate values, the least significant first."""
        width = sum(map(self.width, parts))
        return parts[0] if len(parts) == 1 else self.add(Op.CONCAT, width, *parts)

    def mux(self, condition: int, if_true: int, if_false: int) -> int:
        return self.add(Op.SELECT, self.width(if_true), condition, if_true, if_false)

    def equal(self, one: int, other: int) -> int:
        return self.add(Op.EQ, 1, one, other)

    def not_(self, bit: int) -> int:
        return self.add(Op.NOT, 1, bit)

    def all(self, bits: Iterable[int]) -> int:
        return self.add(Op.AND, 1, self.const(1, 1), *bits)

    def implies(self, premise: int, conclusion: int) -> int:
        return self.add(Op.OR, 1, self.not_(premise), conclusion)

    def at_most_one(self, bits: Sequence[int]) -> int:
        """Build a bit that is 1 if at most one of these bits is. It takes three gates for each."""
        seen, apart = bits[0], []
        for bit in bits[1:]:
            apart.append(self.not_(self.add(Op.AND, 1, seen, bit)))
            seen = self.add(Op.OR, 1, seen, bit)
        return self.all(apart)

    def paste(self, nodes: Sequence[Node], onto: Mapping[Pin, int] | None = None) -> int:
        """Copy nodes in, and give the last. A source becomes its value in `onto`, if it has one."""
        return self.paste_all(nodes, onto)[-1]

    def paste_all(self, nodes: Sequence[Node], onto: Mapping[Pin, int] | None = None) -> list[int]:
        """Copy nodes in as `paste` does, and give the new position of each."""
        image: list[int] = []
        for op, width, args, value, pin in nodes:
            if pin:
                image.append(onto[pin] if onto and pin in onto else self.source(pin, width))
            else:
                image.append(self.add(op, width, *(image[arg] for arg in args), value=value))
        return image
