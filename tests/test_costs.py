"""Cost models: what they price, how they load, and how they are fitted."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.cost.model import Cost, load_model
from xlsshare.cost.timing import Estimate
from xlsshare.tools import calibration
from xlsshare.tools.probes import probes
from xlsshare.tools.synthesis import synthesize
from xlsshare.writers.verilog import write_verilog

LIBERTY = tools.ROOT / "tests" / "designs" / "tiny.lib"


def area(body, target="sky130"):
    design = designs.function("s:1 a:16 b:16", body)
    return xlsshare.optimize(design, target=target, verify="off").before.area


def test_a_product_costs_by_its_operands():
    bodies = [
        "k: bits[16] = literal(value=181)\nr: bits[32] = umul(a, k)",
        "r: bits[16] = umul(a, b)",
        "r: bits[32] = umul(a, a)",
        "r: bits[32] = umul(a, b)",
        "r: bits[32] = smul(a, b)",
    ]
    areas = list(map(area, bodies))
    assert areas == sorted(set(areas))


def test_multiplexers_are_dearer_on_an_fpga():
    mux, add = "r: bits[16] = sel(s, cases=[a, b])", "r: bits[16] = add(a, b)"
    assert area(mux, "fpga") / area(add, "fpga") > 2 * area(mux) / area(add)


def test_calibration_finds_the_prices_behind_its_measurements():
    start, some = load_model("sky130"), probes()[::6]
    area = {kind: 3 * price for kind, price in start.area.items()} | {"xor": 50, "product_sum": 30}
    truth = replace(start, area=area, delay=start.delay | {"carry_bit": 80}, flip_flop=60)
    estimates = {write_verilog(probe, "").text: Estimate(probe, truth) for probe in some}

    def measure(text):
        estimate = estimates[text]
        return Cost(estimate.total_area - sum(estimate.saved_by_merging.values()), estimate.delay)

    fitted = calibration.calibrate(start, some, measure, 1)
    assert max(fitted.area_error, fitted.delay_error) < 0.005
    assert fitted.model.area["xor"] == pytest.approx(50, rel=0.03)
    assert fitted.model.delay["carry_bit"] == pytest.approx(80, rel=0.05)


def test_a_model_without_the_finer_prices_takes_them_from_its_others(tmp_path):
    model = load_model(tools.ROOT / "tests" / "stored" / "v1" / "model.json")
    assert model.area["enable"] == model.area["mux"]
    (path := tmp_path / "m.json").write_text(model.to_json())
    assert load_model(path) == model


def test_synthesis_measures_a_librarys_cells(tmp_path):
    (liberty := tmp_path / 'my "cells".lib').write_text(LIBERTY.read_text())
    text = "module m(input [3:0] a, b, output [3:0] y); assign y = ~(a & b); endmodule"
    cost = synthesize(text, liberty)
    assert (cost.area, cost.delay > 0) == (4 * 3, True)


def test_a_model_from_a_file_is_used(command):
    model = json.loads(load_model("sky130").to_json())
    model["area"] |= {"mux": 1e5, "arm": 1e5}
    Path("dear.json").write_text(json.dumps(model | {"name": "dear"}))
    run = command("opt", tools.NETLISTS / "divrem16.ir", "--target", "dear.json", "--verify", "off")
    assert "estimated for dear" in run.out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "not a cost model of format 1"),
        ('"mux": ', '"mux": -', "the price of 'mux' must be a number, 0 or more"),
        ('"overlap": 0', '"overlap": 2', "'overlap' must be a number from 0 to 1"),
        ('"overlap"', '"family": [], "overlap"', "'family' must be one of xc7, ecp5, ice40up"),
        ('"name"', "name", r"m\.json:3:3: Expecting property name"),
    ],
)
def test_a_bad_model(tmp_path, old, new, message):
    (path := tmp_path / "m.json").write_text(load_model("sky130").to_json().replace(old, new))
    with pytest.raises(xlsshare.InputError, match=message):
        load_model(path)


def test_calibrate_refuses_what_is_not_a_library(command):
    run = command("calibrate", "--liberty", __file__, "-o", "m.json", status=2)
    assert ("this is not a Liberty file" in run.err, Path("m.json").exists()) == (True, False)
