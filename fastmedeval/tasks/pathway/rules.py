"""What each pathway does with an exam.

An exam's *situation* is one of 32: the two readers' calls, the arbiter's verdict, the model's call
and the truth, as the bits of a number. A pathway is a table with an outcome for each.
"""

from typing import Literal, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools

Pathway = Literal["second_reader", "triage", "safety_net"]
Unarbitrated = Literal["recall", "no_recall", "readers", "best", "worst"]
LowRisk = Literal["one_reader", "no_reader"]

N_SITUATIONS = 32
FIRST, SECOND, VERDICT, FLAGGED, POSITIVE = np.indices((2,) * 5).reshape(5, -1).astype(bool)
_DISAGREE, _NEVER = FIRST != SECOND, np.zeros(N_SITUATIONS, bool)
_ASSUMED = {
    "recall": ~_NEVER,
    "no_recall": _NEVER,
    "readers": FIRST,
    "best": POSITIVE,
    "worst": ~POSITIVE,
}
IN_WORDS = {
    "recall": "each is recalled",
    "no_recall": "none is recalled",
    "readers": "the two readers' call stands",
    "best": "the arbiter is always right",
    "worst": "the arbiter is always wrong",
}


class Outcomes(NamedTuple):
    """What happens in each situation."""

    recalled: Bools
    arbitrated: Bools
    n_readers: Array

    @property
    def n_readings(self) -> Array:
        """The human readings, of which an arbitration is one."""
        return np.asarray(self.n_readers + self.arbitrated)

    @property
    def cells(self) -> Array:
        """Each situation's cell in the table of recalls against the truth."""
        return np.asarray(2 * ~self.recalled + ~POSITIVE, np.uint8)

    @property
    def lacks_verdict(self) -> Bools:
        """Where an exam goes to arbitration although its readers agreed."""
        return np.asarray(self.arbitrated & ~_DISAGREE)


STANDARD = Outcomes(np.where(_DISAGREE, VERDICT, FIRST), _DISAGREE, np.full(N_SITUATIONS, 2))


def outcomes(pathway: Pathway, unarbitrated: Unarbitrated, low_risk: LowRisk) -> Outcomes:
    """Follow a pathway. Where the readers disagree, the recorded verdict stands."""
    verdict = np.where(_DISAGREE, VERDICT, _ASSUMED[unarbitrated])
    if pathway == "second_reader":
        arbitrated = FIRST != FLAGGED
        return Outcomes(np.where(arbitrated, verdict, FIRST), arbitrated, STANDARD.n_readers - 1)
    if pathway == "safety_net":
        arbitrated = _DISAGREE | (FLAGGED & ~STANDARD.recalled)
        return Outcomes(np.where(arbitrated, verdict, FIRST), arbitrated, STANDARD.n_readers)
    is_read = low_risk == "one_reader"
    recalled = np.where(FLAGGED, STANDARD.recalled, FIRST & is_read)
    return Outcomes(recalled, FLAGGED & _DISAGREE, np.where(FLAGGED, 2, int(is_read)))
