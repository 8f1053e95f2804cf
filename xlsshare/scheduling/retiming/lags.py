"""Has CP-SAT choose how many registers move across each operator.

An operator's *lag* is how many cycles later than in the original it computes each value. The
boundary has a lag of 0. This is Leiserson and Saxe's retiming for the fewest registers.
"""

from collections import Counter
from collections.abc import Mapping

from xlsshare.scheduling.retiming.pipelines import Pipeline
from xlsshare.solvers import cp_sat
from xlsshare.support.collect import grouped

_BUDGET = 20  # in CP-SAT's deterministic time; the problem is a network flow, and seldom needs 1


def fewest_registers(
    pipeline: Pipeline, stages: Mapping[int, int], most: Mapping[int, int]
) -> dict[int, int] | None:
    """Give each operator the lag that leaves the fewest flip-flops, or None if there is no way.

    Of equally good places, registers go to the last, so that the operators before them are in one
    piece. Between two operators that have `stages`, a register stands for each stage. `most` bounds
    some lags.
    """
    model, edges = cp_sat.new_model(), list(pipeline.edges())
    reach = sum(
        {tap.run.base: tap.age for _, tap in sorted(edges, key=lambda e: e[1].age)}.values()
    )
    lags = {
        at: model.new_int_var(-reach, most.get(at, reach), "")
        for at in pipeline.operands
        if at not in pipeline.recomputed
    }
    for lag in lags.values():
        model.add_hint(lag, 0)
    costs = []
    for base, reads in grouped((tap.run.base, (reader, tap)) for reader, tap in edges).items():
        lengths, masks = {}, Counter[tuple[int | None, int]]()
        for reader, (run, age) in reads:
            masks[reader, age] |= run.bits
        for reader, age in masks:
            lengths[reader, age] = age + (0 if reader is None else lags[reader]) - lags.get(base, 0)
            is_staged = not age and reader in stages and base in stages
            least = max(0, stages[reader] - stages[base]) if reader and is_staged else 0
            model.add(lengths[reader, age] >= least)
        # The readers of a bit share one shift register, which is as long as the last one needs.
        width = pipeline.b.width(base)
        alike = Counter(tuple(e for e in masks if masks[e] >> k & 1) for k in range(width))
        for readers, bits in alike.items():
            if readers:
                longest = model.new_int_var(0, 3 * reach, "")
                for each in readers:
                    model.add(longest >= lengths[each])
                costs.append(bits * longest)
    model.minimize((len(lags) + 1) * sum(costs) + sum(lags.values()))
    solved = cp_sat.solve(model, _BUDGET, linearization_level=2, add_lp_constraints_lazily=False)
    return solved and {at: solved.solver.value(lag) for at, lag in lags.items()}
