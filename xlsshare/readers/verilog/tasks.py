"""System tasks. `$readmemh` and `$readmemb` fill an array; those that only report are left out."""

from pathlib import Path

from xlsshare.errors import InputError
from xlsshare.readers.verilog.assignments import Assigner
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.memories import word_spans
from xlsshare.readers.verilog.operators import integer
from xlsshare.readers.verilog.readmem import find_data_file, read_words
from xlsshare.readers.verilog.slang import NAMES, Expression, ExpressionKind


def run_system_task(
    call: Expression, evaluator: Evaluator, assigner: Assigner, *, is_initial: bool
) -> None:
    """Carry out `$cast`, or an initial `$readmemh` or `$readmemb`.

    Any other task is refused if it sets a variable, and is otherwise left out with a note.
    """
    name, draft = call.subroutineName, evaluator.draft
    if name in ("$readmemh", "$readmemb") and is_initial:
        _load(call, evaluator)
    elif name == "$cast":
        target, source = call.arguments
        value = evaluator.value(source)
        width = target.type.bitWidth
        assigner.assign(target.left, draft.b.resize(value, width, signed=source.type.isSigned))
    elif any(argument.kind == ExpressionKind.Assignment for argument in call.arguments):
        raise InputError(f"{name} sets a variable here, which no hardware can do")
    else:
        draft.note(draft.start_of(call), f"a {name} is left out")


def _load(call: Expression, evaluator: Evaluator) -> None:
    """Carry out `$readmemh` or `$readmemb`: write the words of the file to the array."""
    draft = evaluator.draft
    file, target, *bounds = call.arguments
    array = evaluator.resolve(target.left) if target.left.kind in NAMES else None
    if not isinstance(array, Signal):
        raise InputError(f"{call.subroutineName} needs a whole array to load")
    name = evaluator.known_value(file).convertToStr().value
    place = draft.start_of(call)
    beside = [Path(place.path).parent] if place else []
    folders = [*beside, *draft.design.sources.include_folders]
    path = find_data_file(name, [*folders, Path()])
    draft.data_files[path] = not Path(name).is_absolute() and any(f / name == path for f in folders)

    words = word_spans(array)
    first = min(array.dimensions[0]) if len(array.dimensions) == 1 else 0
    ends = [first, first + len(words) - 1]
    for end, bound in enumerate(bounds):
        address = integer(draft.b, evaluator.operand(bound))
        if address is None or not first <= address < first + len(words):
            raise InputError(f"{call.subroutineName} needs constant addresses inside {array.name}")
        ends[end] = address
    step = 1 if ends[0] <= ends[1] else -1
    addresses = range(ends[0], ends[1] + step, step)
    is_binary = call.subroutineName == "$readmemb"
    for address, digits in read_words(path, addresses, array.word_width, is_binary=is_binary):
        value = draft.constant(digits.replace("x", "0") if array.is_two_state else digits)
        evaluator.store.write(array, words[address - first][1].low, value)
