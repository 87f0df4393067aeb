"""How a row moves a statistic through Kaplan-Meier's estimate of the censoring."""

from fastmedeval.arrays import Floats
from fastmedeval.kernels.runtime.jit import kernel


@kernel
def pass_through_censoring(at_risk: Floats, stop: int, by_slot: Floats) -> None:
    """Turn the derivative by each slot's log weight into that by the weight of a row in the slot.

    One who is censored raises all later weights, and one who stays at risk lowers them.
    """
    later = 0.0
    for slot in range(len(by_slot) - 1, -1, -1):
        later, by_slot[slot] = later + by_slot[slot], later
    stayed = 0.0
    for slot in range(len(by_slot)):
        later, by_slot[slot] = by_slot[slot], stayed
        if slot % 2 and slot < stop and at_risk[slot + 1] > 0:
            by_slot[slot] += later / at_risk[slot]
            stayed += later / at_risk[slot] - later / at_risk[slot + 1]
