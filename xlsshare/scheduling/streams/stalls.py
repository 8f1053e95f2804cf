"""Looks for beats that depend on when they come, as a timeout or a hazard makes them.

A core is found from transactions that are far apart. Here they follow each other at once.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

from xlsshare.ir.graph import Pin
from xlsshare.proof.kernel.cycles import Values
from xlsshare.proof.kernel.symbolic import assuming
from xlsshare.proof.kernel.transactions import Driver, Transaction, masked
from xlsshare.support.words import listed

_MOST_CHANGES = 2  # of a register that a beat only passes through


class Stalls:
    """Compares hurried and stalled transactions with those that take `cycles` each."""

    def __init__(self, driver: Driver, cycles: int, kept: Mapping[Pin, int]) -> None:
        self._driver, self._cycles, self._kept = driver, cycles, kept
        self._case: dict[int, int] = {}  # in which each transaction gives its beats

    def dependence(self, rest: Values) -> str | None:
        """Say what the beats depend on, if a trial shows that they depend on their timing."""
        for cause, found, wanted in self._trials(rest):
            if not found.waiting and self._differ(found, wanted):
                if not (timers := self._timers(rest)):
                    return f"a beat depends on {cause}"
                moves = f"{listed(timers, 4)} can change in a cycle with no handshake"
                return f"{moves}, and so a beat depends on {cause}"
        return None

    def _trials(self, rest: Values) -> Iterator[tuple[str, Transaction, Transaction]]:
        """Yield each way to time a beat, what it then does, and what it does after a pause."""
        driver, case, enough = self._driver, self._case, 3 * self._cycles
        wanted = self._alone(driver.start(self._cycles).state)
        found = driver.run(driver.after_reset(), enough, driver.inputs, case)
        yield "how soon it follows the reset", found, wanted

        wanted = self._alone(self._alone(rest).state)
        first = Transaction(rest, {}, driver.inputs)
        for _ in range(self._cycles):
            if first.waiting:
                first = driver.run(first.state, 1, first.waiting, case)
        found = driver.run(first.state, enough, driver.inputs, case)
        yield "how soon it follows another", found, wanted

        stalled = driver.run(first.state, enough, driver.inputs, case, is_ready=False)
        found = driver.run(stalled.state, enough, stalled.waiting, case)
        yield "how long an output is stalled", found, wanted

    def _alone(self, state: Values) -> Transaction:
        """Run a transaction, in the case in which it gives a beat on each output."""
        driver = self._driver
        whole = driver.run(state, self._cycles, driver.inputs, self._case)
        for stream, beats in whole.beats.items():
            for values in beats:
                self._case |= assuming(values[stream.valid][0], 1)
        return driver.run(state, self._cycles, driver.inputs, self._case)

    def _differ(self, found: Transaction, wanted: Transaction) -> bool:
        """Compare the last beat of each output, and the state that later beats read."""
        for stream, beats in wanted.beats.items():
            own, pins = found.beats[stream], (stream.valid, *stream.data)
            if beats and not (own and all(own[-1][pin] == beats[-1][pin] for pin in pins)):
                return True
        return any(
            masked(found.state[pin], bits) != masked(wanted.state[pin], bits)
            for pin, bits in self._kept.items()
        )

    def _timers(self, rest: Values) -> list[str]:
        """Name the registers that go on changing after a beat or a reset."""
        driver, names = self._driver, set[str]()
        starts = [(rest, driver.inputs, is_ready) for is_ready in (True, False)]
        for state, offered, is_ready in (*starts, (driver.after_reset(), [], True)):
            last, changes = Transaction(state, {}, offered), Counter[str]()
            for _ in range(2 * self._cycles + 1):
                now = driver.run(last.state, 1, last.waiting, self._case, is_ready=is_ready)
                changes.update(pin.name for pin in state if now.state[pin] != last.state[pin])
                last = now
            names |= {name for name, count in changes.items() if count > _MOST_CHANGES}
        return sorted(names)
