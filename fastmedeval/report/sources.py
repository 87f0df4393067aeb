"""Where each method was published, and how the package departs from that."""

import re
from collections.abc import Iterable, Iterator

from fastmedeval.inference.support import LIGHT_PSEUDO_PATIENT, PSEUDO_PATIENT

_WILSON = "Brown, Cai and DasGupta (2001), Statistical Science 16:101-133"
_TANGO = "Tango (1998), Statistics in Medicine 17:891-908"
# By the words that name the method in a result.
_SENTENCES = {
    "pseudo-patient": (
        "The pseudo-patient interval adapts the bound of Learned-Miller and Thomas (2019), "
        "arXiv:1905.06208: each limit is a Beta quantile that allows for an unseen worst-case "
        f"patient, with a weight of {PSEUDO_PATIENT:g} ({LIGHT_PSEUDO_PATIENT:g} for the AUROC "
        "and for boxes, with more for the lower limit of a mean over rare classes, and the "
        "published 1 for means over masks)."
    ),
    "modified Wilson": f"The modified Wilson interval follows {_WILSON}.",
    "(?<!modified )Wilson|Clopper": f"The binomial intervals are described by {_WILSON}.",
    "score interval with|its score interval": (
        f"The score interval for a difference adapts {_TANGO}: it inverts a test that uses the "
        "observed variance between 0 and the estimate, and beyond them allows for skewness and "
        "for failures that the sample did not show."
    ),
    "Tango": f"Paired shares follow {_TANGO}.",
    "DeLong": (
        "DeLong's variance is that of DeLong, DeLong and Clarke-Pearson (1988), "
        "Biometrics 44:837-845."
    ),
    "Obuchowski|clustered DeLong": (
        "Its form for clusters is that of Obuchowski (1997), Biometrics 53:567-578."
    ),
    "MOVER": (
        "MOVER combines limits as in Zou and Donner (2008), Statistics in Medicine 27:1693-1702."
    ),
    "skewed t": (
        "The skewed t interval is the package's own: the variance is taken to grow toward the "
        "long tail, at a rate set by the influence values."
    ),
    "Woodruff": (
        "Limits of a median follow Woodruff (1952), Journal of the American Statistical "
        "Association 47:635-646."
    ),
    "repeated measures": (
        "The limits of agreement follow Bland and Altman (2007), Journal of Biopharmaceutical "
        "Statistics 17:571-582."
    ),
    "optimism|bootstrap's bias": (
        "Where a result takes the best of many thresholds, the package also moves its limits by "
        "the bootstrap's estimate of the optimism."
    ),
}


def cite(methods: Iterable[str]) -> Iterator[str]:
    """A sentence for each source of these methods."""
    named = "\n".join(set(methods))
    return (sentence for words, sentence in _SENTENCES.items() if re.search(words, named))
