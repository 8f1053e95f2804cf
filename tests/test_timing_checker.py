"""The checker refuses faults seeded in a retiming, a stream's controller or idle cycles."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from unittest import mock

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.errors import InternalError
from xlsshare.ir.boundary import Register
from xlsshare.ir.facts import Condition
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op
from xlsshare.proof.checker import Checker

PIPELINE = """module m(input clk, rst, ce, input [5:0] a, b, output [2:0] y);
  reg [11:0] p, q; reg [11:0] s; reg [2:0] t;
  always @(posedge clk)
    if (rst) {p, q, s, t} <= 0;
    else if (ce) begin p <= a * b; q <= a * a; s <= p + q; t <= s[11:9] + 3'd1; end
  assign y = t;
endmodule"""


@cache
def arguments_of(method):
    """What the optimizer gave one method of the checker, for a design that needs it."""
    streams = tools.NETLISTS / "streams"
    source, options = {
        "certify_retiming": (PIPELINE, {"interval": 2, "sequential": True}),
        "certify_streams": (
            (streams / "stream_dot.v").read_text(),
            {"interval": 4, "stream": ["s_*", "m_*"]},
        ),
        "certify_pacing": (
            (streams / "spaced_filter.v").read_text(),
            {"spacing": {"sample": 6}, "steady": ["taps"]},
        ),
    }[method]
    with mock.patch.object(
        Checker, method, autospec=True, side_effect=getattr(Checker, method)
    ) as spy:
        xlsshare.optimize(designs.from_verilog(source), jobs=1, effort="low", **options)
    return spy.call_args_list[0].args[1:]


def with_sink(entity, pin, *nodes):
    """Drive a sink by the last of some new nodes."""
    graph = entity.graph
    nodes, origins = (*graph.nodes, *nodes), (*graph.origins, *[None] * len(nodes))
    sinks = {**graph.sinks, pin: len(nodes) - 1}
    return entity.with_graph(replace(graph, nodes=nodes, origins=origins, sinks=sinks))


def faults_in(entity):
    """Yield the entity with a sink inverted, or a bit of control stuck, or a reset changed."""
    for pin, at in entity.graph.sinks.items():
        width = entity.graph.nodes[at].width
        if pin.role != "clock":
            yield f"{pin} is inverted", with_sink(entity, pin, Node(Op.NOT, width, (at,)))
            for value in (0, 1) if width == 1 else ():
                yield f"{pin} is {value}", with_sink(entity, pin, Node(Op.CONST, 1, (), value))
    for register in (each for each in entity.each(Register) if each.reset):
        wrong = replace(register, reset=register.reset._replace(value=register.reset.value ^ 1))
        elements = tuple(wrong if each is register else each for each in entity.elements)
        yield f"{register.name} resets wrongly", replace(entity, elements=elements)


def accepted(certify, faults):
    """Name the faults that get a certificate. There must be several to try."""
    faults, found = list(faults), []
    assert len(faults) > 4
    for name, wrong in faults:
        with suppress(InternalError):
            certify(wrong)
            found.append(name)
    return found


def test_every_fault_in_a_retiming_is_caught():
    original, retiming = arguments_of("certify_retiming")
    certify = Checker().certify_retiming
    assert not certify(original, retiming).needs_filling
    assert (
        accepted(
            lambda e: certify(original, retiming._replace(result=e)), faults_in(retiming.result)
        )
        == []
    )
    assert (
        accepted(
            lambda e: certify(original, retiming._replace(middle=e)), faults_in(retiming.middle)
        )
        == []
    )
    assert accepted(lambda e: certify(e, retiming), faults_in(original)) == []


def test_a_register_that_is_said_to_be_unread_may_hold_anything():
    original, retiming = arguments_of("certify_retiming")
    state = retiming.original_state._replace(unread={Pin("register", "p", "q"): 1})
    with pytest.raises(InternalError, match="wrongly"):
        Checker().certify_retiming(original, retiming._replace(original_state=state))


def test_every_fault_in_a_stream_controller_is_caught():
    original, core, stepped, result = arguments_of("certify_streams")
    certify = Checker().certify_streams
    assert certify(original, core, stepped, result).result == result
    assert accepted(lambda e: certify(original, core, stepped, e), faults_in(result)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("+ s_data[23:16]", "- s_data[23:16]"),
        ("m_valid <= s_valid", "m_valid <= 1"),
        ("if (rst) m_valid <= 0", "if (rst) m_valid <= 1"),
        ("!m_valid || m_ready", "m_valid && m_ready"),
    ],
)
def test_a_core_of_another_design_is_refused(old, new):
    _, *rest = arguments_of("certify_streams")
    source = (tools.NETLISTS / "streams" / "stream_dot.v").read_text()
    assert old in source
    with pytest.raises(InternalError):
        Checker().certify_streams(designs.from_verilog(source.replace(old, new)).main, *rest)


def test_every_fault_in_idle_cycles_is_caught():
    original, idle, stepped, result = arguments_of("certify_pacing")
    certify = Checker().certify_pacing
    assert certify(original, idle, stepped, result).result == result
    assert accepted(lambda e: certify(original, idle, stepped, e), faults_in(result)) == []


def test_idle_cycles_rest_on_no_more_than_was_promised():
    original, idle, stepped, result = arguments_of("certify_pacing")
    ((strobe, _),) = idle.promises.spacings
    weaker = {
        "too few": idle.promises._replace(spacings=((strobe, 5),)),
        "to stand still": idle.promises._replace(steady=()),
    }
    for message, promises in weaker.items():
        with pytest.raises(InternalError, match=message):
            Checker().certify_pacing(
                original,
                idle._replace(promises=promises),
                stepped,
                replace(result, promises=promises),
            )
    never = idle._replace(reads=Condition(idle.reads.node, idle.reads.level ^ 1))
    with pytest.raises(InternalError, match="is read while it is idle"):
        Checker().certify_pacing(original, never, stepped, result)
