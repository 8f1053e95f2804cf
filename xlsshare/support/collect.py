"""Walks and groups items of any kind."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def reachable(
    roots: Iterable[T],
    neighbours: Callable[[T], Iterable[T]],
    is_wanted: Callable[[T], bool] = lambda _: True,
) -> set[T]:
    """Collect the roots and all that they lead to. An item that is not wanted leads nowhere."""
    found, pending = set(), list(roots)
    while pending:
        item = pending.pop()
        if item not in found and is_wanted(item):
            found.add(item)
            pending += neighbours(item)
    return found


def grouped(pairs: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    """Collect the values of (key, value) pairs by key. Keys and values keep their order."""
    groups: dict[K, list[T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def inverted(edges: Sequence[Iterable[int]]) -> list[list[int]]:
    """Turn a graph's edges round: for each vertex, list those that have an edge to it."""
    found: list[list[int]] = [[] for _ in edges]
    for start, ends in enumerate(edges):
        for end in ends:
            found[end].append(start)
    return found


def linked_by_keys(items: Iterable[tuple[int, Iterable[Hashable]]]) -> list[list[int]]:
    """Find the classes of items that share a key, directly or through others, by union-find."""
    parent: dict[int, int] = {}
    first_with_key: dict[Hashable, int] = {}

    def find(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for item, keys in items:
        parent[item] = item
        for key in keys:
            if (other := first_with_key.setdefault(key, item)) != item:
                first, second = sorted((find(other), find(item)))
                parent[second] = first
    return list(grouped((find(item), item) for item in parent).values())
