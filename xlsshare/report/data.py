"""The JSON report."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from xlsshare.cost.units import rounded_figure
from xlsshare.errors import Place
from xlsshare.ir.source import Unread
from xlsshare.report.results import Figures, Measurement, Result, Written
from xlsshare.report.text import what_it_is
from xlsshare.scheduling.chart import Chart
from xlsshare.transforms.remarks import Change, Fold, Operator

FORMAT = 1  # the report's "version", for programs that read it


def _figures(figures: Figures) -> dict[str, object]:
    """Convert the area, delay and fingerprint of a design for JSON."""
    return {
        "area": rounded_figure(figures.area),
        "delay": rounded_figure(figures.delay),
        "fingerprint": figures.fingerprint,
        "areas": {op: rounded_figure(area) for op, area in figures.areas.items()},
        "resources": figures.resources and figures.resources._asdict(),
    }


def _place(place: Place | None) -> str | None:
    return str(place) if place else None


def _operator(operator: Operator) -> dict[str, object]:
    """Convert an operator and its place in the source for JSON."""
    call = operator.call
    return {
        "name": operator.name,
        "op": operator.op,
        "width": operator.width,
        "place": _place(operator.place),
        "call": call and {"function": call.function, "place": _place(call.place)},
        "merged_into": operator.merged_into,
        "copy": operator.copy,
        "operands": operator.operands,
    }


def _fold(fold: Fold) -> dict[str, object]:
    """Convert a fold and its members for JSON."""
    members = [
        _operator(m) | {"mapping": m.mapping, "adapted": m.adapted, "condition": m.condition}
        for m in fold.members
    ]
    parts = [
        {"name": p.name, "place": _place(p.place), "condition": p.condition, "size": p.operators}
        for p in fold.parts
    ]
    head = {"name": fold.name, "entity": fold.entity, "unit": fold.unit, "width": fold.width}
    told = {"summary": what_it_is(fold), "parts": parts}
    return head | {"saving": rounded_figure(fold.saving)} | told | {"members": members}


def _change(change: Change) -> dict[str, object]:
    return _operator(change.operator) | {"outcome": change.outcome, "detail": change.detail}


def _schedule(chart: Chart) -> dict[str, object]:
    """Convert a schedule for JSON: what each unit and added register has in each cycle."""
    cycles = range(chart.interval)
    units = [
        {
            "name": unit.name,
            "op": unit.op,
            "width": unit.width,
            "cycles": [unit.operators[k].name if k in unit.operators else None for k in cycles],
        }
        for unit in chart.units
    ]
    registers = [
        {"name": each.name, "width": each.width, "cycles": [each.values.get(k) for k in cycles]}
        for each in chart.registers
    ]
    usage = list(map(asdict, chart.usage))
    head = {"exact": chart.is_exact, "waiting": chart.waiting, "usage": usage}
    head |= {"cycles": chart.interval, "controller": chart.controller, "streams": chart.streams}
    return head | {"units": units, "registers": registers}


def _bound(result: Result) -> dict[str, object] | None:
    if result.bound is None:
        return None
    basis = "synthesis" if result.measured else "estimate"
    return {"delay": rounded_figure(result.bound), "met": result.meets_bound, "by": basis}


def _measured(measured: Measurement) -> dict[str, object]:
    before, after = measured.before._asdict(), measured.after._asdict()
    for figures, used in zip((before, after), measured.resources or (None, None), strict=True):
        figures["resources"] = used and used._asdict()
    return {"before": before, "after": after, "candidates": measured.candidates}


def _unread(unread: Unread) -> dict[str, object]:
    return {"module": unread.module, "cause": unread.cause, "place": _place(unread.place)}


def _written(output: Written) -> dict[str, object]:
    read_back = output.coverage and output.coverage._asdict()
    return {"path": output.path, "is_source": output.is_source, "read_back": read_back}


def json_report(result: Result, notes: Sequence[str], outputs: Sequence[Written] = ()) -> str:
    """Return the text of the JSON report on one optimization."""
    report = {
        "version": FORMAT,
        "design": result.design.top or result.design.name,
        "target": result.target,
        "units": dict(result.units),
        "verdict": result.verdict,
        "unchanged": result.is_unchanged,
        "obligations": result.obligations,
        "lemmas": result.lemmas,
        "assumptions": result.assumptions,
        "invariants": result.invariants,
        "start": result.start,
        "reset": result.reset and asdict(result.reset),
        "registers": dict(result.registers),
        "retimed": result.is_retimed,
        "needs_filling": result.needs_filling,
        "before": _figures(result.before),
        "after": _figures(result.after),
        "bound": _bound(result),
        "folds": list(map(_fold, result.folds)),
        "changes": list(map(_change, result.changes)),
        "interval": result.interval,
        "schedule": result.schedule and _schedule(result.schedule),
        "measured": result.measured and _measured(result.measured),
        "reached_time_limit": result.reached_time_limit,
        "cached": result.cached,
        "modules": result.modules,
        "unread": list(map(_unread, result.unread)),
        "outputs": list(map(_written, outputs)),
        "notes": notes,
        "hints": result.hints,
        "seconds": {stage: round(seconds, 3) for stage, seconds in result.seconds.items()},
    }
    return json.dumps(report, indent=2) + "\n"
