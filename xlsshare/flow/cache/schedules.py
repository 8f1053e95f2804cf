"""Takes the schedule of a stepped entity from the cache, or else searches and keeps it there.

An entry holds only the outcome of the search: each task's phase and unit. The verifier checks that
on each use, and the hardware is built and proved as if the search had just found it.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from xlsshare.flow.cache.encoding import from_json, to_json
from xlsshare.flow.cache.nameless import Nameless
from xlsshare.flow.cache.replay import key_of
from xlsshare.flow.options import Options
from xlsshare.ir.design import Entity
from xlsshare.ir.fingerprint import digest_of
from xlsshare.scheduling.problem import Schedule, Slot
from xlsshare.scheduling.search import Built, Choice, Search
from xlsshare.support.deadline import seconds_left, was_cut_short

_DECODERS = {Schedule: lambda stored: from_json(list[Slot], stored, {})}


class Scheduled(NamedTuple):
    """A schedule, and its hardware."""

    choice: Choice
    built: Built
    is_cached: bool = False


def through_cache(
    search: Search,
    solve: Callable[[], tuple[int, Choice]],
    entity: Entity,
    options: Options,
    setting: object,
) -> Scheduled:
    """Build the schedule that the cache has for an entity, or else `solve` it and store that.

    `solve` gives an interval and its schedule. `setting` is all that it depends on, besides the
    entity and the options.
    """
    if options.cache is None or options.dump:
        interval, choice = solve()
        return Scheduled(choice, search.built(choice, interval))
    asked = json.dumps(to_json([options.interval, sorted(options.max_units.items()), setting]))
    key = digest_of("schedule", key_of(Nameless(entity, options.kept), options), asked).hex()
    if text := options.cache.get(key):
        with suppress(Exception):  # a malformed entry may trip its readers in any way
            return _replayed(text, search, options)
    interval, choice = solve()
    built = search.built(choice, interval)
    if not was_cut_short() and seconds_left() > 0:
        stored = {"interval": interval, "choice": to_json(choice)}
        options.cache.put(key, json.dumps(stored, separators=(",", ":")) + "\n")
    return Scheduled(choice, built)


def _replayed(text: str, search: Search, options: Options) -> Scheduled:
    """Build the hardware of a cache entry's text. Raises if it is not what was asked for."""
    stored = json.loads(text)
    interval: int = from_json(int, stored["interval"], {})
    choice: Choice = from_json(Choice, stored["choice"], _DECODERS)
    if interval != (options.interval or interval) or not 1 <= choice.phases <= interval:
        raise ValueError("a stored schedule is for another interval")
    return Scheduled(choice, search.built(choice, interval), is_cached=True)
