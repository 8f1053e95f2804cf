"""Gives each system task, system function and built-in method its meaning, or refuses it."""

from collections.abc import Callable

from xlsshare.errors import InputError
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.assignments import Assigner
from xlsshare.readers.verilog.diagnostics import REPORTING_TASKS
from xlsshare.readers.verilog.effects import changed_by, targets_of
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.literals import digits_of
from xlsshare.readers.verilog.methods import METHODS
from xlsshare.readers.verilog.readmem import load_file
from xlsshare.readers.verilog.reals import FUNCTIONS
from xlsshare.readers.verilog.slang import Expression, ExpressionKind, width_of

# These change nothing. slang evaluates those that `reals` and `methods` leave, if constant.
_PURE = """
$bits $typename $isunbounded $low $high $left $right $size $increment $dimensions
$unpacked_dimensions $rtoi $itor $realtobits $bitstoreal $shortrealtobits $bitstoshortreal $ln
$log10 $exp $sqrt $floor $ceil $pow $sin $cos $tan $asin $acos $atan $atan2 $hypot $sinh $cosh $tanh
$asinh $acosh $atanh $sformatf $psprintf $timeunit $timeprecision and or xor sum product min max
unique unique_index find find_index find_first find_first_index find_last find_last_index map index
exists size num first last next prev name len getc substr toupper tolower compare icompare atoi
atohex atooct atobin atoreal
"""
# These have no form in hardware, but change only their result and their arguments.
_OF_THE_SIMULATOR = """
$time $stime $realtime $scale $random $urandom $urandom_range $dist_uniform $dist_normal
$dist_exponential $dist_poisson $dist_chi_square $dist_t $dist_erlang $test$plusargs $value$plusargs
$system $fopen $ferror $fgets $fgetc $ungetc $fscanf $sscanf $fread $ftell $fseek $rewind $feof
$sformat $swrite $swriteb $swriteh $swriteo $sreadmemb $sreadmemh $sampled $past $rose $fell $stable
$changed $global_clock $inferred_clock $inferred_disable $past_gclk $rose_gclk $fell_gclk
$stable_gclk $changed_gclk $future_gclk $rising_gclk $falling_gclk $steady_gclk $changing_gclk
$coverage_control $coverage_get $coverage_get_max $coverage_merge $coverage_save $get_coverage
$countdrivers $getpattern $reset_count $reset_value $q_initialize $q_add $q_remove $q_exam $q_full
triggered matched reverse sort rsort shuffle delete insert push_back push_front pop_back pop_front
putc itoa hextoa octtoa bintoa realtoa rand_mode constraint_mode
"""
PURE, OF_THE_SIMULATOR = frozenset(_PURE.split()), frozenset(_OF_THE_SIMULATOR.split())


class SystemCalls:
    """Carries out the system calls of one process."""

    def __init__(self, evaluator: Evaluator, assigner: Assigner, *, is_initial: bool) -> None:
        self._evaluator, self._assigner, self._is_initial = evaluator, assigner, is_initial
        self._draft, self._b = evaluator.draft, evaluator.b

    def call(self, call: Expression) -> int:
        """Carry out a call, and return its value. That of a task has no bits."""
        name = call.subroutineName
        if name in IN_HARDWARE:
            return IN_HARDWARE[name](self, call)
        if name in FUNCTIONS and all(width_of(each.type) for each in call.arguments):
            return self._evaluator.reals.apply(FUNCTIONS[name], call, *call.arguments)
        if name in METHODS and (value := METHODS[name](self._evaluator, call)) is not None:
            return value
        if name in PURE:
            try:
                return self._evaluator.constant(call)
            except InputError as error:
                return self._unknown_result(call, error)
        if name in OF_THE_SIMULATOR:
            place = self._draft.start_of(call)
            return self._unknown_result(call, InputError(f"{name} has no form in hardware", place))
        if name not in REPORTING_TASKS:
            raise InputError(f"{name} has no form in hardware")
        self._draft.note(self._draft.start_of(call), f"a {name} is left out")
        self._run_arguments(call)
        return self._b.const(0, 0)

    def _unknown_result(self, call: Expression, error: InputError) -> int:
        """Give a call's result and its outputs values that raise `error` if the design needs them.

        Such calls often serve only an assertion or a message.
        """
        self._run_arguments(call)
        for target in targets_of(call):
            if width := width_of(target.type):
                self._assigner.assign(target, self._draft.refused(error, width))
        width = width_of(call.type)
        return self._draft.refused(error, width) if width else self._b.const(0, 0)

    def _run_arguments(self, call: Expression) -> None:
        """Evaluate the arguments that change variables, such as the `i++` of `$display(i++)`."""
        inputs = [each for each in call.arguments if each.kind != ExpressionKind.Assignment]
        for argument in inputs:
            changed, place = changed_by(argument), self._draft.start_of(argument)
            if changed and not width_of(argument.type):
                cause = f"this argument has no form in hardware, and changes {changed[0].name}"
                self._evaluator.mark_unreadable(changed, InputError(cause, place))
            elif changed:
                self._evaluator.value(argument)
                text = f"{call.subroutineName} changes a variable through its argument"
                self._draft.note_simulation_only(place, text)

    # Calls that have a form in hardware

    def _same_bits(self, call: Expression) -> int:
        return self._evaluator.value(call.arguments[0])

    def _is_unknown(self, call: Expression) -> int:
        value = self._evaluator.value(call.arguments[0])
        return self._draft.x_test(value, None, self._draft.start_of(call))

    def _ceiling_log2(self, call: Expression) -> int:
        value = self._argument(call)
        return operators.ceiling_log2(self._b, value, width_of(call.type))

    def _count_ones(self, call: Expression) -> int:
        b = self._b
        count = operators.count_ones(b, b.two_state(self._argument(call)))
        return b.resize(count, width_of(call.type))

    def _is_one_hot(self, call: Expression) -> int:
        """Evaluate `$onehot` or `$onehot0`."""
        b = self._b
        has_one, has_two = operators.count_to_two(b, b.two_state(self._argument(call)))
        allows_none = call.subroutineName == "$onehot0"
        return b.not_(has_two) if allows_none else b.and_(has_one, b.not_(has_two))

    def _count_bits(self, call: Expression) -> int:
        """Evaluate `$countbits`, by making one bit for each match and counting the ones."""
        b, draft = self._b, self._draft
        wanted = {digits_of(self._evaluator.known_value(each))[-1] for each in call.arguments[1:]}
        value = self._argument(call)
        counted = [bits for digit, bits in (("0", b.not_(value)), ("1", value)) if digit in wanted]
        counted = [b.two_state(b.concat(*counted))] if counted else []
        for digit in sorted(wanted & {"x", "z"}):
            bits = (b.bit(value, k) for k in range(b.width(value)))
            counted += (draft.x_test(e, draft.constant(digit), draft.start_of(call)) for e in bits)
        return b.resize(operators.count_ones(b, b.concat(*counted)), width_of(call.type))

    def _argument(self, call: Expression) -> int:
        """Evaluate the first argument, and name the nodes that follow after the call."""
        value = self._evaluator.value(call.arguments[0])
        self._draft.set_origin(call.subroutineName[1:], self._draft.start_of(call))
        return value

    def _cast(self, call: Expression) -> int:
        """Carry out `$cast`, which leaves an enum as it was unless the value is a member."""
        b, draft, (target, source) = self._b, self._draft, call.arguments
        type_, (value, is_signed) = target.type, self._evaluator.operand(source)
        if not (type_.isIntegral and source.type.isIntegral):
            raise InputError("$cast has a form in hardware only between packed types")
        draft.set_origin("eq", draft.start_of(call))
        fits = draft.one
        if type_.isEnum:
            width = max(type_.bitWidth, b.width(value))
            is_signed_test = is_signed and type_.isSigned
            subject = b.resize(value, width, signed=is_signed_test)
            members = [draft.parameter(member) for member in type_.canonicalType]
            tests = [b.eq(subject, b.resize(m, width, signed=is_signed_test)) for m in members]
            fits = b.or_(*tests)
        value = b.resize(value, type_.bitWidth, signed=is_signed)
        if source.type.isFourState and not type_.isFourState:
            value = b.two_state(value)
        with self._evaluator.store.only_if(fits, draft.start_of(call)):
            self._assigner.assign(target.left, value)
        return b.resize(fits, width_of(call.type))

    def _load(self, call: Expression) -> int:
        if not self._is_initial:
            raise InputError(f"{call.subroutineName} has a form in hardware only in `initial`")
        load_file(call, self._evaluator)
        return self._b.const(0, 0)


IN_HARDWARE: dict[str, Callable[[SystemCalls, Expression], int]] = {
    "$signed": SystemCalls._same_bits,
    "$unsigned": SystemCalls._same_bits,
    "$isunknown": SystemCalls._is_unknown,
    "$clog2": SystemCalls._ceiling_log2,
    "$countones": SystemCalls._count_ones,
    "$countbits": SystemCalls._count_bits,
    "$onehot": SystemCalls._is_one_hot,
    "$onehot0": SystemCalls._is_one_hot,
    "$cast": SystemCalls._cast,
    "$readmemh": SystemCalls._load,
    "$readmemb": SystemCalls._load,
}
