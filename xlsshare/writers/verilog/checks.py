"""The lines with which a netlist checks its assumptions in simulation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Origin, Pin
from xlsshare.writers.names import Names
from xlsshare.writers.verilog.logic import Logic


def assumption_checks(
    entity: Entity, names: Names, sources: Mapping[Pin, str], clock_edge: str | None
) -> Iterator[str]:
    """Write simulation-only Verilog that calls `$error` when an assumption does not hold.

    It checks at `clock_edge`, or with no clock whenever the value has settled. An assumption passes
    while anything that it reads is x. `sources` has the Verilog name of each source.
    """
    if not entity.assumptions:
        return
    yield "`ifndef SYNTHESIS"
    for text, nodes in entity.assumptions:
        origins = (Origin("assumed"),) * len(nodes)
        alone = Graph(nodes, {Pin("output", ""): len(nodes) - 1}, origins)
        logic = Logic(replace(entity, graph=alone, comments={}), names, sources)
        yield from (*logic.functions.lines, *logic.lines)
        read = ", ".join(sources[node.pin] for node in nodes if node.pin)
        is_unknown = f" | (^{{{read}}} === 1'bx)" if read else ""  # as before a reset
        holds = value = f"({logic.operand(len(nodes) - 1)}{is_unknown})"
        event = clock_edge
        if event is None:  # `<=` comes after the glitches of an instant
            holds = event = names.fresh("assumption_holds")
            yield f"reg {holds};"
            yield f"always @* {holds} <= {value};"
        message = _string(f"an assumption does not hold: {text}")
        yield f'always @({event}) if ({holds} === 1\'b0) $error("%s", {message});'
    yield "`endif"


def promise_checks(
    entity: Entity, names: Names, sources: Mapping[Pin, str], clock_edge: str | None
) -> Iterator[str]:
    """Write simulation-only Verilog that calls `$error` when an input breaks a promise."""
    promises = entity.promises
    if not (promises.spacings or promises.steady):
        return
    reset, always = promises.reset, f"always @({clock_edge}) begin"
    is_running = f"{sources[reset.pin]} === 1'b{reset.level ^ 1}" if reset else "1'b1"

    def check(is_broken: str, text: str) -> str:
        message = _string(f"an assumption does not hold: {text}")
        return f'  if ({is_running} && {is_broken}) $error("%s", {message});'

    yield "`ifndef SYNTHESIS"
    for pin, cycles in promises.spacings:
        left, is_high = names.fresh(f"{pin}_cycles_left"), f"{sources[pin]} === 1'b1"
        yield from (f"integer {left} = {cycles - 1};", always)
        yield check(f"{is_high} && {left} > 0", promises.spacing_in_words(pin, cycles))
        yield f"  if ({is_high} || !({is_running})) {left} <= {cycles - 1};"
        yield from (f"  else if ({left} > 0) {left} <= {left} - 1;", "end")
    for port in (port for port in entity.ports("input") if port.pin() in promises.steady):
        before, now = names.fresh(f"{port.name}_before"), sources[port.pin()]
        yield from (f"reg [{port.type.width - 1}:0] {before};", always)
        yield check(f"{now} != {before}", promises.steady_in_words(port.pin()))
        yield from (f"  {before} <= {now};", "end")
    yield "`endif"


def _string(text: str) -> str:
    """Write a string literal. Quotes, backticks and unprintable bytes are spelled in octal."""
    data = text.encode(errors="surrogateescape")
    plain = range(ord(" "), ord("~") + 1)
    return (
        '"'
        + "".join(chr(c) if c in plain and c not in b'"\\`' else f"\\{c:03o}" for c in data)
        + '"'
    )
