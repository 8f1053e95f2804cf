"""Other options for the same design, and what a run with each of them gave."""

from collections.abc import Iterator
from typing import NamedTuple

from xlsshare.cost.units import figure_text
from xlsshare.report.results import Outcome, Result

SEQUENTIAL_MAY_HELP = "state decides when some operators are needed"


class Alternative(NamedTuple):
    """An option that may give a smaller result."""

    option: str  # as a user would change the command
    why: str  # it may help
    outcome: Outcome | None = None  # not proved; None if the run would take too long

    def saving_over(self, result: Result) -> float:
        return result.after.area - self.outcome.result.after.area if self.outcome else 0

    def in_words(self, result: Result) -> str:
        """Say what the option gives in place of `result`, or else why it may help."""
        if self.outcome is None:
            return f"may find more: {self.why}"
        if (saving := self.saving_over(result)) <= 0:
            return f"gives no smaller a result, although {self.why}"
        after, units = self.outcome.result.after, result.units
        if saving >= 1:  # so that it is the difference of the two areas as they are printed
            saving = _as_printed(result.after.area) - _as_printed(after.area)
        area = f"{figure_text(after.area)} {units['area']}, which is {figure_text(saving)} less"
        delay = f"{figure_text(after.delay)} {units['delay']}"
        return f"gives an estimated {area}, and a longest path of {delay}"


def _as_printed(figure: float) -> float:
    return float(figure_text(figure).replace(",", ""))


class Alternatives(NamedTuple):
    """The options that bear on a result. Each is None if nothing suggests it."""

    slower: Alternative | None = None  # delay holds no fold back
    sequential: Alternative | None = None
    thorough: Alternative | None = None
    # Under `--synthesize`, the result with no bound, which was one of those that were measured.
    by_estimate: Outcome | None = None

    def hints(self, result: Result) -> Iterator[tuple[str, str]]:
        """Yield each option to try, with what it gives."""
        slower = self.slower
        if slower and slower.outcome and slower.saving_over(result) <= 0:
            slower = None  # then no fold is said to be too slow
        for each in filter(None, (slower, self.sequential, self.thorough)):
            yield each.option, each.in_words(result)


NO_ALTERNATIVES = Alternatives()
