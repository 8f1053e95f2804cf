"""Decides what drives each named wire of a block, once its logic is the optimized design's."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyrtl

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, Signal
from xlsshare.ir.wiring import runs_of
from xlsshare.proof.signals import LOST
from xlsshare.readers.pyrtl import Net, Reading, Wire

# These are driven by no combinational net, or read by none.
_BOUNDARY = (pyrtl.Input, pyrtl.Output, pyrtl.Register, pyrtl.Const)
# A temporary, with its file and line in debug mode and its bit after synthesis; or a constant.
_MADE_UP = re.compile(r"(^|/)(tmp\d+(_\w+_line\d+)?(_synth_\d+)*|const_\d+_.+)$")


@dataclass(frozen=True)
class WirePlan:
    """How the named wires are driven. Wires are given by name."""

    # The wires that read a value of the optimized graph. Some are unnamed: `old_nets` read those.
    taps: Mapping[str, Signal] = field(default_factory=dict)
    # The original nets that compute the wires which the optimized graph does not.
    old_nets: tuple[Net, ...] = ()
    # The original nets by which a named wire drives an output, as after `pyrtl.probe`.
    probes: tuple[Net, ...] = ()
    exact: tuple[str, ...] = ()  # the named wires that keep their values in every cycle
    valid_while_used: tuple[str, ...] = ()
    inspection_only: tuple[str, ...] = ()


def is_named(name: str) -> bool:
    """Say whether the user chose a wire's name, and PyRTL did not make it up."""
    return not _MADE_UP.search(name)


def surviving_signals(block: Any, original: Reading, optimized: Entity) -> dict[str, Signal]:
    """Say where the optimized graph should have each wire's value. Nothing here is proved."""
    signals = dict(optimized.graph.signals)
    for net, value in _probes(block, original, optimized):
        # A wire that is an output has that output's value, whatever else became of it.
        if not isinstance(net.args[0], _BOUNDARY):
            signals[net.args[0].name] = value
    return signals


def plan_wires(
    block: Any, original: Reading, optimized: Entity, signals: Mapping[str, Signal]
) -> WirePlan:
    """Find a driver for each named wire that is not a port, a register or a constant.

    A wire reads the optimized graph if it is in `signals`, and else keeps its original nets.
    """
    inner = block.wirevector_subset(exclude=_BOUNDARY)
    named = sorted(wire.name for wire in inner if is_named(wire.name))
    taps = {name: signals[name] for name in named if signals.get(name, LOST).runs}
    lost = [name for name in named if name not in taps]
    wires = [block.wirevector_by_name[name] for name in lost]
    old_nets, leaves = _nets_behind(wires, _drivers(block), signals)
    inexact = {name for name, signal in taps.items() if not signal.is_exact}
    probes = _probes(block, original, optimized)
    return WirePlan(
        taps=taps | leaves,
        old_nets=tuple(old_nets),
        probes=tuple(net for net, value in probes if signals.get(net.args[0].name) == value),
        exact=tuple(name for name in named if name not in inexact),
        valid_while_used=tuple(sorted(inexact)),
        inspection_only=tuple(lost),
    )


def _drivers(block: Any) -> dict[str, Net]:
    return {wire.name: net for net in block.logic for wire in net.dests}


def _probes(block: Any, original: Reading, optimized: Entity) -> Iterator[tuple[Net, Signal]]:
    """Find each net by which a named wire drives an output, with that output's new value."""
    graph, drivers = optimized.graph, _drivers(block)
    for (kind, title), output in original.objects.items():
        net = drivers[output.name] if kind == "output" else None
        if net and net.op == "w" and is_named(net.args[0].name) and len(net.args[0]) == len(output):
            yield net, Signal(tuple(runs_of(graph.nodes, graph.sinks[Pin(kind, title)])))


def _nets_behind(
    wires: list[Wire], drivers: Mapping[str, Net], signals: Mapping[str, Signal]
) -> tuple[list[Net], dict[str, Signal]]:
    """Collect the original nets that compute some wires, and the optimized values they read.

    The walk stops only at optimized values that are exact, so the wires are right in every cycle.
    """
    nets, leaves = [], {}
    pending, seen = list(wires), {wire.name for wire in wires}
    while pending:
        nets.append(net := drivers[pending.pop().name])
        for wire in net.args:
            if isinstance(wire, _BOUNDARY) or wire.name in seen:
                continue
            seen.add(wire.name)
            signal = signals.get(wire.name, LOST)
            if signal.is_exact:
                leaves[wire.name] = signal
            else:
                pending.append(wire)
    return nets, leaves
