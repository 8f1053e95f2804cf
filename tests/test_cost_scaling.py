"""Cost models in other units: how they load, and the one size at which the passes get them."""

import json
import re

import pytest

import xlsshare
from tests.support import designs
from xlsshare.cost.model import load_model
from xlsshare.cost.scaling import at_working_scale


def rescaled(path, base="sky130", *, area=("um2", 1), delay=("ps", 1)):
    """Save a model with other units. Each comes with the factor on its prices."""
    model = json.loads(load_model(base).to_json())
    for table, (unit, factor) in {"area": area, "delay": delay}.items():
        model["units"][table] = unit
        model[table] = {kind: price * factor for kind, price in model[table].items()}
    model["flip_flop"] *= area[1]
    path.write_text(json.dumps(model))
    return path


def prices(model):
    return model.area, model.delay, model.flip_flop


@pytest.mark.parametrize(
    "delay",
    [("ns", 1e-3), (" NS", 1e-3), ("nanoseconds", 1e-3), ("us", 1e-6), ("µs", 1e-6), ("10ps", 0.1)],
)
def test_any_time_becomes_picoseconds(tmp_path, delay):
    assert load_model(rescaled(tmp_path / "m.json", delay=delay)) == load_model("sky130")


@pytest.mark.parametrize("unit", ["levels", "FO4", "LUTs", ""])
def test_another_unit_stays(tmp_path, unit):
    model = load_model(rescaled(tmp_path / "m.json", delay=(unit, 1)))
    assert (model.units["delay"], model.delay) == (unit, load_model("sky130").delay)


@pytest.mark.parametrize("base", ["sky130", "fpga", "xc7"])
@pytest.mark.parametrize("factor", [1, 1e-6, 2**-20, 1 / 3, 7e9])
def test_a_shipped_model_is_solved_alike_in_any_unit(tmp_path, base, factor):
    path = rescaled(tmp_path / "m.json", base, area=("x", factor), delay=("y", 1 / factor))
    model = at_working_scale(load_model(path))
    shipped = at_working_scale(load_model(base))
    assert prices(model) == prices(shipped)
    assert model.scale == pytest.approx((shipped.scale.area * factor, shipped.scale.delay / factor))


def test_any_model_has_the_same_prices_in_any_unit(tmp_path):
    own = json.loads(load_model("fpga").to_json())
    own["area"] |= {"mux": 3.3, "divide": 1e9}
    own["delay"] |= {"gate": 12.5}
    (base := tmp_path / "own.json").write_text(json.dumps(own))
    other = rescaled(tmp_path / "m.json", base, area=("x", 1e-7), delay=("ps", 1 / 300))
    model = at_working_scale(load_model(base))
    assert prices(at_working_scale(load_model(other))) == prices(model)
    assert model.area["add"] * model.scale.area == pytest.approx(own["area"]["add"])
    assert model.area["gate"] > 1


@pytest.mark.parametrize(("table", "kind"), [("area", "dsp"), ("delay", "fanout")])
def test_a_prohibitive_price_still_gives_a_schedule(tmp_path, table, kind):
    own = json.loads(load_model("xc7").to_json())
    own[table][kind] = 1e100
    (model := tmp_path / "own.json").write_text(json.dumps(own))
    source = "module m(input [7:0] a, b, c, output [15:0] y, z); assign y = a*b, z = a*c; endmodule"
    result = xlsshare.optimize(designs.from_verilog(source), target=model, interval=2)
    assert (result.verdict, designs.multipliers(result.design)) == ("proved", 1)


@pytest.mark.parametrize("price", ["true", "1e999", "1e-300", "1" + "0" * 400, "NaN", '"6"'])
def test_a_price_that_is_no_usable_number(tmp_path, price):
    text = re.sub(r'(?<="gate": )[\d.]+', price, load_model("sky130").to_json(), count=1)
    (path := tmp_path / "m.json").write_text(text)
    with pytest.raises(xlsshare.InputError, match="the price of 'gate' must be a number"):
        load_model(path)
