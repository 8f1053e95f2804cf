"""Says what each of slang's warnings means for the values that a design computes.

slang goes on after a warning, at times by dropping code or by picking one of two meanings. So a
warning stops the reader unless it is listed here as harmless or as worth a note.
"""

from typing import Any, Literal

import pyslang

Treatment = Literal["ignore", "note", "refuse"]

# Tools differ on these, and slang does what most of them do.
NOTED = {
    "InitSelf": "its value at time 0 depends on the tool",
    "ParameterDoesNotExist": "the setting is left out",
    "RedefiningMacro": "the new text holds from here on",
    "SignednessNoEffect": "some tools apply it all the same",
    "StaticInitOrder": "here each is initialized in the order of the source",
}

_STYLE = """
ArithInShift BitwiseOpParentheses BitwiseRelPrecedence CaseDefault CaseRedundantDefault
ColonPlusRange ConditionalPrecedence ConsecutiveComparison DanglingElse DuplicateImport EmptyBody
EmptyMember EmptyStatement HeaderGuardMismatch IgnoredMacroPaste LogicalNotParentheses
LogicalOpParentheses MisleadingIndentation MissingElseClause NestedBlockComment NewlineEOF
PointlessVoidCast UnnamedGenerate UnusedResult UpwardHierarchicalName UselessCast
"""
# The standard gives the value, and slang or the reader follows it.
_WELL_DEFINED = """
ArithOpMismatch BitsOfIntegerConstant BitwiseOpMismatch CaseGenerateDup CaseGenerateNoBlock
CaseOutsideRange CaseTypeMismatch CaseWildcard2State ComparisonMismatch ConstantConversion
ConstEvalAssociativeElementNotFound ConstEvalDynamicArrayIndex ConstEvalDynamicArrayRange
ConstEvalEmptyQueue ConstEvalQueueRange DivisionByZero DuplicateAttribute DynamicCastConst
EmptyInOutPortConn EmptyInputPortConn EmptyInputPortConnDefault EmptyOutputPortConn
EventExpressionConstant FloatBoolConv FloatIntConv FloatNarrow FloatWiden IgnoredSlice
ImplicitConvert ImplicitNet IncDecBit IndexOOB IntBoolConv IntFloatConv MultiBitEdge NullPort
PackedArrayConv PortWidthExpand PortWidthTruncate RangeOOB RangeWidthOOB RealCaseEq
RealLiteralUnderflow ReversedValueRange ShiftCountNegative ShiftCountOverflow SignCompare
SignConversion SignedLogicalShift UnconnectedInOutPort UnconnectedInputPort UnconnectedOutputPort
UnconnectedUnnamedPort UnsignedArithShift VectorLiteralOverflow WidthExpand WidthTruncate
"""
# The standard forbids these, but the tools that take them agree on what they mean.
_TOLERATED = """
CannotIndexScalar ConcatWithStringInt DigitsLeadingUnderscore EmptyAssignmentPattern
EnumRangeLiteral ImplicitNamedPortTypeMismatch ImplicitNetPortNoDefault InitializerRequired
InvalidUTF8Seq IsUnboundedParamArg LifetimeForPrototype MisplacedTrailingSeparator
NonStandardGenBlock NonstandardEscapeCode NonstandardForeach NonstandardInside
NonstandardStringConcat RefArgAutomaticFunc UnknownEscapeCode UnsizedInConcat
"""
# These are about messages, timing, coverage, and code that is refused wherever it is executed.
_NOT_ABOUT_LOGIC = """
BadFinishNum BadProceduralForce BareAssociativePattern CommandLineWarning CrossIdentInBinsof
DPIPureTask DPISpecDisallowed DupConfigRule DupTimingPath DynamicNotProcedural EmptyUdpPort
ExpectedDiagPragmaArg ExpectedDiagPragmaLevel ExpectedProtectArg ExpectedProtectKeyword
ExtraPragmaArgs ExtraProtectEnd FormatEmptyArg FormatMultibitStrength FormatRealInt
FormatTooManyArgs InfoTask InvalidEncodingByte InvalidPragmaNumber InvalidPragmaViewport
InvalidPulseStyle MemberImplNotFound MissingFormatSpecifier NegativeTimingLimit NestedProtectBegin
NoConstraintBody NonblockingInFinal NonstandardConstraintBlock NonstandardDist
NonstandardHierarchicalCross NonstandardScopeRandomize NonstandardSysFunc PackageImportInClass
ProtectArgList ProtectEncodingBytes QualifiersOnOutOfBlock RandomizeConstraintShadow RefArgForkJoin
SeqNoMatch SolveBeforeDisallowed SpecifyBlockParam SpecifyPathConditionExpr SplitDistWeightOp
StringConstraintExpr UdpCoverage UnknownDiagPragmaArg UnknownPragma UnknownProtectEncoding
UnknownProtectKeyword UnknownProtectOption UnknownWarningOption UnusedConfigCell
UnusedConfigInstance VacuousCover VirtualArgNameMismatch WarningTask WarnUnknownLibrary
MismatchedTimeScales MissingTimeScale
"""
# The reader looks into each such declaration itself.
_CHECKED_ELSEWHERE = "DuplicateDefinition StaticInitializerMustBeExplicit StaticInitValue"
HARMLESS = frozenset(
    f"{_STYLE} {_WELL_DEFINED} {_TOLERATED} {_NOT_ABOUT_LOGIC} {_CHECKED_ELSEWHERE}".split()
)

_REPORTING = """
$display $displayb $displayh $displayo $write $writeb $writeh $writeo $strobe $strobeb $strobeh
$strobeo $monitor $monitorb $monitorh $monitoro $monitoron $monitoroff $fdisplay $fdisplayb
$fdisplayh $fdisplayo $fwrite $fwriteb $fwriteh $fwriteo $fstrobe $fstrobeb $fstrobeh $fstrobeo
$fmonitor $fmonitorb $fmonitorh $fmonitoro $fflush $fclose $writememb $writememh $info $warning
$error $fatal $finish $stop $exit $static_assert $stacktrace $timeformat $printtimescale $dumpall
$dumpfile $dumpflush $dumplimit $dumpoff $dumpon $dumpvars $dumpports $dumpportsall $dumpportsflush
$dumpportslimit $dumpportsoff $dumpportson $list $log $nolog $key $nokey $scope $showscopes
$showvars $save $incsave $sdf_annotate $set_coverage_db_name $load_coverage_db $assertcontrol
$asserton $assertoff $assertkill $assertpasson $assertpassoff $assertfailon $assertfailoff
$assertnonvacuouson $assertvacuousoff
"""
REPORTING_TASKS = frozenset(_REPORTING.split())
"""The system tasks that change no value: they print, end the simulation, or set up its tools."""


def name_of_code(diagnostic: Any) -> str:
    """Give the name under which `pyslang.Diags` has a diagnostic's code."""
    return str(diagnostic.code).removeprefix("DiagCode(").removesuffix(")")


def treatment(diagnostic: Any) -> Treatment:
    """Say what the reader does about a diagnostic. One that is not listed is refused."""
    name = name_of_code(diagnostic)
    if diagnostic.code == pyslang.Diags.ConstSysTaskIgnored:
        return "ignore" if diagnostic.args[0] in REPORTING_TASKS else "refuse"
    if name in HARMLESS:
        return "ignore"
    return "note" if name in NOTED else "refuse"
