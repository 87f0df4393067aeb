"""Where each method was published, and how the package departs from that."""

import re
from collections.abc import Iterable

from fastmedeval.inference.support import LIGHT_PSEUDO_PATIENT, PSEUDO_PATIENT

_WILSON = "Brown, Cai and DasGupta (2001), Statistical Science 16:101-133"
_TANGO = "Tango (1998), Statistics in Medicine 17:891-908"
# By the words that name the method in a result: a sentence, and the source that {} cites.
_SENTENCES = {
    "pseudo-patient": (
        "The pseudo-patient interval adapts the bound of Learned-Miller and Thomas {}: each limit "
        "is a Beta quantile that allows for an unseen worst-case patient, with a weight of "
        f"{PSEUDO_PATIENT:g} ({LIGHT_PSEUDO_PATIENT:g} for the AUROC and for boxes, with more for "
        "the lower limit of a mean over rare classes, and the published 1 for means over masks).",
        "Learned-Miller and Thomas (2019), arXiv:1905.06208",
    ),
    "modified Wilson": ("The modified Wilson interval follows Brown and others {}.", _WILSON),
    "(?<!modified )Wilson|Clopper": (
        "Brown and others {} describe the binomial intervals.",
        _WILSON,
    ),
    "score interval with|its score interval": (
        "The score interval for a difference adapts Tango's {}: it inverts a test that uses the "
        "observed variance between 0 and the estimate, and beyond them allows for skewness and "
        "for failures that the sample did not show.",
        _TANGO,
    ),
    "Tango": ("Paired shares follow Tango {}.", _TANGO),
    "DeLong": (
        "The AUROC's variance is that of DeLong and others {}.",
        "DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44:837-845",
    ),
    "Obuchowski|clustered DeLong": (
        "Its form for clusters is Obuchowski's {}.",
        "Obuchowski (1997), Biometrics 53:567-578",
    ),
    "MOVER": (
        "MOVER, the method of variance estimates recovery, follows Zou and Donner {}.",
        "Zou and Donner (2008), Statistics in Medicine 27:1693-1702",
    ),
    "skewed t": (
        "The skewed t interval is the package's own: the variance is taken to grow toward the "
        "long tail, at a rate set by the influence values.",
        "",
    ),
    "Woodruff": (
        "Limits of a median follow Woodruff {}.",
        "Woodruff (1952), Journal of the American Statistical Association 47:635-646",
    ),
    "repeated measures": (
        "The limits of agreement follow Bland and Altman {}.",
        "Bland and Altman (2007), Journal of Biopharmaceutical Statistics 17:571-582",
    ),
    "optimism|bootstrap's bias": (
        "Where a result takes the best of many thresholds, the package also moves its limits by "
        "the bootstrap's estimate of the optimism.",
        "",
    ),
}


def cite(methods: Iterable[str]) -> list[str]:
    """Give a paragraph on the sources of these methods, and then its numbered references."""
    named, sentences, numbers = "\n".join(set(methods)), [], dict[str, int]()
    for words, (sentence, source) in _SENTENCES.items():
        if re.search(words, named):
            number = numbers.setdefault(source, len(numbers) + 1) if source else 0
            sentences.append(sentence.format(f"[{number}]"))
    references = [f"[{number}] {source}." for source, number in numbers.items()]
    return [" ".join(sentences), *references] if sentences else []
