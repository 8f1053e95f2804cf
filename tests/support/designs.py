"""Small designs from text, and what is in them."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import xlsshare
from xlsshare.cost.model import load_model
from xlsshare.flow.optimize import run
from xlsshare.flow.options import options_for
from xlsshare.flow.output import output_for
from xlsshare.ir.boundary import Port
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import PRODUCTS
from xlsshare.ir.types import bits
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.readers.xls import read_xls
from xlsshare.simulation.pyrtl_simulator import Simulator
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog


def from_ir(text, top=None):
    return read_xls(text, "test.ir", top)


def function(parameters, body):
    """`parameters` is like "s:1 a:8", and the last line of `body` gives the result."""
    typed = ", ".join(
        f"{name}: bits[{width}]" for name, width in (p.split(":") for p in parameters.split())
    )
    *lines, last = [line.strip() for line in body.strip().splitlines()]
    result = last.partition(":")[2].partition("=")[0]
    return from_ir(
        "\n".join([f"package p\ntop fn f({typed}) -> {result} {{", *lines, f"ret {last}", "}"])
    )


def from_verilog(text, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "design.v")).write_text(text)
        return xlsshare.load(path, **options)


def from_builder(b, **outputs):
    graph = b.finish({Pin("output", name): value for name, value in outputs.items()})
    ports = [Port(node.pin.name, "input", bits(node.width)) for node in b.nodes if node.pin]
    ports += [Port(name, "output", bits(b.width(value))) for name, value in outputs.items()]
    return Design("built", (Entity("built", "module", graph, tuple(ports)),), "built")


def text_of(design, suffix):
    """Verilog and PyRTL are read back and checked, so every test of a netlist tests that too."""
    return output_for(design, Path(f"design{suffix}")).text


def ops(design):
    nodes = (node for entity in design.entities for node in entity.graph.nodes)
    return Counter(repr(node.op) for node in nodes if node.is_operator)


def multipliers(design):
    return sum(ops(design)[repr(op)] for op in PRODUCTS)


def simulated(design, rows):
    return list(map(Simulator(design).step, rows))


def after_pass(one_pass, design):
    """Run one pass on a design, and assert that the checker proves what it did."""
    options, entity = options_for(design), design.main
    context = PassContext(entity, options.model, options.mapper, options.effort, frozenset(), 1)
    log = one_pass.run(TransformLog(entity), context)
    answer = Checker().certify(entity, log.transformations, log.entity)
    assert isinstance(answer, Certificate), answer
    return replace(design, entities=(log.entity,))


def forced(design, **settings):
    """Optimize with multiplexers, gates and delay almost free: every legal fold then pays."""
    model = load_model("sky130")
    free = dict.fromkeys(("gate", "mux", "arm"), 0.01) | {"xor": 0.5}
    model = replace(model, area=model.area | free, delay=dict.fromkeys(model.delay, 0))
    return run(design, replace(options_for(design, jobs=1, **settings), model=model)).result


def unfolded(design, **settings):
    return run(design, options_for(design, jobs=1, **settings), fold=False).result
