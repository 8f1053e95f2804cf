"""The JSON report."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from xlsshare.flow.results import Figures, Measurement, Result
from xlsshare.scheduling.chart import Chart
from xlsshare.transforms.remarks import Fold

FORMAT = 1  # the report's "version", for programs that read it


def _figures(figures: Figures) -> dict[str, object]:
    """The area, delay and fingerprint of a design, as the report has them."""
    return {
        "area": round(figures.area, 1),
        "delay": round(figures.delay, 1),
        "fingerprint": figures.fingerprint,
        "areas": {op: round(area, 1) for op, area in figures.areas.items()},
    }


def _fold(fold: Fold) -> dict[str, object]:
    """One fold and its members, as the report has them."""
    members = [
        {
            "name": m.name,
            "op": m.op,
            "width": m.width,
            "place": m.place and str(m.place),
            "mapping": m.mapping,
            "condition": m.condition,
        }
        for m in fold.members
    ]
    head = {"name": fold.name, "entity": fold.entity, "unit": fold.unit, "width": fold.width}
    return head | {"saving": round(fold.saving, 1), "members": members}


def _schedule(chart: Chart) -> dict[str, object]:
    """What each unit and each added register has in each cycle of a step; null for nothing."""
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
    return {"exact": chart.is_exact, "usage": usage, "units": units, "registers": registers}


def _measured(measured: Measurement) -> dict[str, object]:
    before, after = measured.before._asdict(), measured.after._asdict()
    return {"before": before, "after": after, "candidates": measured.candidates}


def json_report(result: Result, notes: Sequence[str]) -> str:
    """The text of the JSON report on one optimization."""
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
        "registers": dict(result.registers),
        "before": _figures(result.before),
        "after": _figures(result.after),
        "bound": result.bound and {"delay": round(result.bound, 1), "met": result.meets_bound},
        "folds": list(map(_fold, result.folds)),
        "interval": result.interval,
        "schedule": result.schedule and _schedule(result.schedule),
        "measured": result.measured and _measured(result.measured),
        "modules": result.modules,
        "notes": notes,
        "seconds": {stage: round(seconds, 3) for stage, seconds in result.seconds.items()},
    }
    return json.dumps(report, indent=2) + "\n"
