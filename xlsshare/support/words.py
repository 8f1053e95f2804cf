"""Numbers and lists, as a sentence has them."""

from collections.abc import Sequence

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def in_words(number: int) -> str:
    """Write a number below ten as a word, and a larger one in digits."""
    return _NUMBERS[number] if number < len(_NUMBERS) else f"{number:,}"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, such as "1 fold" or "1,200 folds"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """Write a list such as "a, b and c". Past `most` items, the rest are only counted."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
