"""The commands that fold: opt and explain; and calibrate, which prices their folds."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from xlsshare.cli.design_arguments import DESIGN_PATH, DesignCommand
from xlsshare.cli.shared import (
    PATH,
    Reader,
    complain,
    jobs_option,
    libraries_or_family,
    optimizing,
    reading,
    say,
)
from xlsshare.errors import InputError, Place
from xlsshare.support.deadline import deadline_after
from xlsshare.support.files import AnyPath, check_outputs, names_a_folder, write_files
from xlsshare.support.inputs import add_inputs


@click.command(cls=DesignCommand)
@click.argument("files", nargs=-1, required=True, type=DESIGN_PATH, metavar="FILE...")
@click.option(
    "-o",
    "targets",
    multiple=True,
    metavar="OUT",
    help="Write the result: a netlist (.py for PyRTL, .v, .sv, .ir), or your Verilog edited, as a"
    " tree (DIR/) or as a diff (.patch).",
)
@click.option(
    "--report",
    "reports",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Write a report: .json or .html.",
)
@click.option(
    "--synthesize",
    type=PATH,
    multiple=True,
    callback=libraries_or_family,
    metavar="LIBERTY|FAMILY",
    help="Synthesize the best few results with Yosys, and keep the smallest as measured: on a cell"
    " library, or on xc7, ecp5 or ice40up.",
)
@click.option("--no-fold", is_flag=True, help="Only read and write.")
@optimizing
@reading
def opt(
    files: Sequence[AnyPath],
    targets: Sequence[str],
    reports: Sequence[Path],
    no_fold: bool,
    read: Reader,
    **settings: Any,
) -> None:
    """Optimize the design in FILE... With no -o, only report."""
    from xlsshare.flow.optimize import run
    from xlsshare.flow.options import options_for
    from xlsshare.flow.output import (
        changes_for,
        names_a_patch,
        output_for,
        quoted_original,
        tree_under,
    )
    from xlsshare.report.data import json_report
    from xlsshare.report.results import Written
    from xlsshare.report.text import summary, written
    from xlsshare.support.timer import Timer
    from xlsshare.writers import diff, left_out, require_writable, source_original

    folders = [Path(target) for target in targets if names_a_folder(target)]
    patches = [Path(target) for target in targets if names_a_patch(target)]
    outputs = [Path(e) for e in targets if not names_a_folder(e) and not names_a_patch(e)]
    is_edited = bool(folders or patches)
    add_inputs(map(Path, files))
    check_outputs([*outputs, *patches, *reports])
    for path in (path for path in reports if path.suffix.lower() not in (".json", ".html")):
        raise InputError("a report's suffix must be .json or .html", Place(str(path)))
    timer, deadline = Timer(), deadline_after(settings["time_limit"])  # reading counts too
    with timer("read"):
        # A netlist, or a text to synthesize, needs the whole design as one module.
        is_only_a_tree = is_edited and not outputs and not settings["synthesize"]
        design = read(*files, keep_hierarchy=is_only_a_tree)
    for path in outputs:
        require_writable(design, path)
    options = options_for(design, keep_hierarchy=is_edited, **settings)
    has_page = any(path.suffix.lower() == ".html" for path in reports)
    options = replace(options, deadline=deadline, keeps_graphs=has_page)
    in_trees: list[Path] = []
    if is_edited:
        from xlsshare.flow.tree.sources import for_a_tree
        from xlsshare.writers.tree import tree_files

        design = for_a_tree(design)
        assert design.source
        in_trees = [folder / name for name in tree_files(design.source, {}) for folder in folders]
    check_outputs([*outputs, *patches, *reports, *in_trees])  # now all the inputs are known
    outcome = run(design, options, fold=not no_fold, timer=timer)
    result = outcome.result
    notes = [*result.notes, *(note for path in outputs for note in left_out(result.design, path))]
    with timer("write"):
        verify = settings["verify"] != "off"
        netlists = {
            path: output_for(result.design, path, verify=verify, jobs=options.jobs)
            for path in outputs
        }
    texts: dict[Path, str | bytes] = {path: netlist.text for path, netlist in netlists.items()}
    originals: dict[Path, Path] = {}
    for path in outputs:
        originals.update(source_original(result.design, path))
    for tree, copied in (tree_under(result.design, folder) for folder in folders):
        texts.update(tree)
        originals.update(copied)
    checks = [Written(str(path), *netlist[1:]) for path, netlist in netlists.items()]
    checks += (Written(f"{folder}/", result.read_back, not result.modules) for folder in folders)
    for path in patches:
        changes = changes_for(result.design, path)
        texts[path] = diff.unified_diff(changes)
        folder = os.path.relpath(diff.folder_to_apply_in(changes))
        checks.append(Written(str(path), result.read_back, not changes, folder))
    for path in reports:
        if path.suffix.lower() == ".json":
            texts[path] = json_report(result, notes, checks)
        else:
            from xlsshare.flow.alternatives import alternatives_to
            from xlsshare.report.alternatives import NO_ALTERNATIVES
            from xlsshare.report.pages import result_page

            others = NO_ALTERNATIVES if no_fold else alternatives_to(outcome, design, options)
            texts[path] = result_page(outcome, notes, others, checks)
    for path in (*patches, *(each for each in reports if each.suffix.lower() == ".html")):
        originals.update(quoted_original(result.design, path))
    write_files(texts, originals)
    for note in notes:
        complain(f"note: {note}")
    say(summary(result))
    say(line for each in checks for line in written(each, result))
    say(f"{'wrote':9}{path}" for path in reports)


@click.command(cls=DesignCommand)
@click.argument("files", nargs=-1, required=True, type=DESIGN_PATH, metavar="FILE...")
@click.option(
    "--node",
    "nodes",
    multiple=True,
    metavar="NAME",
    help="Only this operator, whatever its size. A glob will do.",
)
@optimizing
@reading
def explain(files: Sequence[AnyPath], nodes: Sequence[str], read: Reader, **settings: Any) -> None:
    """Say what each sizeable operator shares with, or why it does not."""
    from xlsshare.flow.alternatives import alternatives_to
    from xlsshare.flow.optimize import run
    from xlsshare.flow.options import named_operators, options_for
    from xlsshare.report import explain as reasons
    from xlsshare.report.text import explained

    design = read(*files)
    named = named_operators(design, nodes, with_registers=settings["sequential"])
    options = options_for(design, **settings)
    outcome = run(design, options)
    others = alternatives_to(outcome, design, options)
    say(explained(reasons.explain(outcome, named, others)))
    say(f"hint: {option} {gives}" for option, gives in others.hints(outcome.result) if not named)
    say(f"invariant: {text}" for text in outcome.result.invariants if not named)


@click.command()
@click.option(
    "--liberty", type=PATH, multiple=True, metavar="FILE", help="A file of the cell library to fit."
)
@click.option("--luts", is_flag=True, help="Fit four-input LUTs instead.")
@click.option(
    "--family",
    type=click.Choice(["xc7", "ecp5", "ice40up"]),
    help="Fit Yosys's flow for this family of FPGAs instead.",
)
@click.option(
    "-o", "out", type=PATH, required=True, metavar="MODEL.json", help="The model, for --target."
)
@jobs_option
def calibrate(
    liberty: Sequence[Path], luts: bool, family: str | None, out: Path, jobs: int | None
) -> None:
    """Fit a cost model to a cell library, by synthesizing small probes with Yosys."""
    from xlsshare.cost.model import load_model
    from xlsshare.support.workers import available_cores
    from xlsshare.tools import calibration
    from xlsshare.tools.probes import probes
    from xlsshare.tools.synthesis import synthesize, synthesize_luts

    if bool(liberty) + luts + bool(family) != 1:
        raise click.UsageError("give one of --liberty FILE, --luts and --family FAMILY")
    if out.suffix.lower() != ".json":
        raise InputError("a model's suffix must be .json", Place(str(out)))
    add_inputs(liberty)
    check_outputs([out])
    nearest = "sky130" if liberty else family or "fpga"
    measure = (
        partial(synthesize, liberty=liberty)
        if liberty
        else partial(synthesize_luts, family=nearest)
    )
    start = replace(load_model(nearest), name=out.stem)
    fitted = calibration.calibrate(start, probes(), measure, jobs or available_cores())
    write_files({out: fitted.model.to_json()})
    errors = f"area {fitted.area_error:.0%}, delay {fitted.delay_error:.0%}"
    say([f"median error on the probes: {errors}", f"wrote {out}"])
