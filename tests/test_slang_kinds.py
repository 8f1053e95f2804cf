"""Each kind of node, system call and warning that slang has is read, left out or refused by choice.

A new release of slang that adds one fails here, until someone has decided what it means.
"""

import pyslang
import pytest
from pyslang import ast, parsing

from xlsshare.ir.source import ReadOptions
from xlsshare.readers.verilog import declarations, diagnostics, operators, system_calls
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.elaboration import elaborate
from xlsshare.readers.verilog.sources import Sources
from xlsshare.readers.verilog.statements import Interpreter


@pytest.fixture
def interpreter(tmp_path):
    path, options = tmp_path / "m.sv", ReadOptions()
    design = elaborate(Sources(options, {path: "module m; endmodule"}), [path], options)
    return Interpreter(Draft(design), "combinational")


def names(kinds):
    return {kind.name for kind in kinds}


def assert_partition(whole, *parts):
    parts = [part.split() if isinstance(part, str) else part for part in parts]
    assert sorted(name for part in parts for name in part) == sorted(whole)


def test_statements(interpreter):
    refused = """Invalid PatternCase DisableFork Wait WaitFork WaitOrder EventTrigger
        ProceduralAssign ProceduralDeassign RandCase RandSequence"""
    assert_partition(ast.StatementKind.__members__, names(interpreter.by_kind), refused)


def test_expressions(interpreter):
    only_in_a_set = "ValueRange"
    refused = """Invalid NullLiteral DataType ArbitrarySymbol Dist NewArray NewClass NewCovergroup
        CopyClass ClockingEvent AssertionInstance TaggedUnion"""
    read = names(interpreter.evaluator.by_kind)
    assert_partition(ast.ExpressionKind.__members__, read, only_in_a_set, refused)


def test_symbols():
    walked = """Net Variable Port ContinuousAssign ProceduralBlock Instance PrimitiveInstance
        UninstantiatedDef GenerateBlock GenerateBlockArray InstanceArray StatementBlock
        CheckerInstance SpecifyBlock NetAlias Parameter"""
    # None of these is a member of a module or a block. If one were, it would be refused.
    elsewhere = """Unknown Root CompilationUnit DeferredMember Package InstanceBody Attribute Field
        ModportPort ModportClocking ClassProperty ConstraintBlock PrimitivePort AssertionPort
        ClockVar LocalAssertionVar CheckerInstanceBody CovergroupBody Coverpoint CoverCross
        CoverCrossBody CoverageBin TimingPath PulseStyle SystemTimingCheck"""
    types = """PredefinedIntegerType ScalarType FloatingType EnumType PackedArrayType
        FixedSizeUnpackedArrayType DynamicArrayType DPIOpenArrayType AssociativeArrayType QueueType
        PackedStructType UnpackedStructType PackedUnionType UnpackedUnionType VoidType NullType
        CHandleType StringType EventType UnboundedType TypeRefType UntypedType SequenceType
        PropertyType VirtualInterfaceType ErrorType"""
    declaring = names(declarations.ONLY_DECLARE)
    assert_partition(ast.SymbolKind.__members__, walked, declaring, elsewhere, types)


def test_system_calls_and_methods():
    known = [name.rstrip("_") for name in parsing.KnownSystemName.__members__ if name != "Unknown"]
    arrays = [name for name in known if name.startswith(("s_async_", "s_sync_"))]
    refused = ["s_deposit", "s_input", "s_reset", "s_restart", "randomize", *arrays]
    treated = (
        system_calls.IN_HARDWARE,
        system_calls.PURE,
        system_calls.OF_THE_SIMULATOR,
        diagnostics.REPORTING_TASKS,
    )
    as_slang_spells = [
        [f"s_{name[1:].replace('$', '_')}" if name[0] == "$" else name for name in part]
        for part in treated
    ]
    assert_partition(known, *as_slang_spells, refused)


def test_warnings():
    nowhere = pyslang.SourceLocation.NoLocation
    engine = pyslang.DiagnosticEngine(pyslang.SourceManager())
    codes = {name: getattr(pyslang.Diags, name) for name in dir(pyslang.Diags) if name[0].isupper()}
    warnings = {
        name
        for name, code in codes.items()
        if not pyslang.Diagnostic(code, nowhere).isError()
        and code.getSubsystem() != pyslang.DiagSubsystem.Analysis  # which is never run
        and not (name.startswith("Note") and engine.getSeverity(code, nowhere).name == "Note")
    }
    harmless_errors = {"MismatchedTimeScales", "MissingTimeScale"}
    by_its_task = "ConstSysTaskIgnored"
    mended_or_refused = "ConstEvalStaticSkipped SignedIntegerOverflow"
    refused = """DuplicateDefparam ForeachCallExpr NoTopModules ProtectedEnvelope
        RangeSelectReversed RawProtectEOF RealLiteralOverflow Redefinition
        RedefinitionDifferentType UnknownSystemName"""
    listed = diagnostics.HARMLESS, diagnostics.NOTED, by_its_task, mended_or_refused, refused
    assert_partition(warnings | harmless_errors, *listed)


def test_operators():
    wildcards = "WildcardEquality WildcardInequality"
    unnamed = "CaseEquality CaseInequality LogicalImplication LogicalEquivalence"
    named = [kind.name for kind in operators.KINDS if isinstance(kind, ast.BinaryOperator)]
    assert_partition(ast.BinaryOperator.__members__, named, unnamed, wildcards)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        (
            ast.UnaryOperator,
            """Plus Minus BitwiseNot BitwiseAnd BitwiseOr BitwiseXor BitwiseNand BitwiseNor
            BitwiseXnor LogicalNot Preincrement Predecrement Postincrement Postdecrement""",
        ),
        (
            ast.TimingControlKind,
            """Invalid Delay SignalEvent EventList ImplicitEvent RepeatedEvent Delay3 OneStepDelay
            CycleDelay BlockEventList""",
        ),
        (
            ast.NetType.NetKind,
            """Unknown Wire WAnd WOr Tri TriAnd TriOr Tri0 Tri1 TriReg Supply0 Supply1 UWire
            Interconnect UserDefined""",
        ),
        (ast.ConversionKind, "Implicit Propagated StreamingConcat Explicit BitstreamCast"),
        (ast.ProceduralBlockKind, "Initial Final Always AlwaysComb AlwaysLatch AlwaysFF"),
        (ast.RangeSelectionKind, "Simple IndexedUp IndexedDown"),
        (ast.CaseStatementCondition, "Normal WildcardXOrZ WildcardJustZ Inside"),
        (ast.UniquePriorityCheck, "None_ Unique Unique0 Priority"),
        (ast.ArgumentDirection, "In Out InOut Ref"),
        (ast.EdgeKind, "None_ PosEdge NegEdge BothEdges"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_smaller_sets_of_kinds_are_those_that_the_reader_was_written_for(kinds, expected):
    assert_partition(kinds.__members__, expected)
