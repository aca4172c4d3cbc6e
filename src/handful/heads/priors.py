"""What each member of the fusion is worth before any label is seen. A few labels cannot weigh a dozen."""

from collections.abc import Sequence
from typing import NamedTuple

from handful.heads.families import Member
from handful.heads.stacking import Prior

FAMILY_PULL = 1 / 12  # on the sum of a family's weights
NAMES = (Prior(price=0, pull=0.03, centre=1), Prior(price=0, pull=0.03, centre=5))  # alone; and fading
LEAD = Prior(least=5.0)
BESIDE_A_LEAD = Prior(price=2.5)
LEAST_FIRST_WEIGHT = 0.5  # with no evidence at all, the first member still picks the label


class Reliance(NamedTuple):
    """How far the pretrained families are relied on."""

    weight: float  # which they share equally
    rivals_price: float


FULL, HEDGED, NONE = Reliance(10, 1), Reliance(5, 0.3), Reliance(0, 1)


def priors_of(
    families: Sequence[tuple[bool, Sequence[Member]]], reliance: Reliance, led: bool = False
) -> list[Prior]:
    """For any lead, and then for the members of each family, which is pretrained or not."""
    if led:
        return [LEAD, *(BESIDE_A_LEAD for _, members in families for _ in members)]
    priors, count = [], sum(pretrained for pretrained, _ in families)
    for pretrained, members in families:
        if not (pretrained and reliance.weight):
            priors += [Prior(reliance.rivals_price)] * len(members)
            continue
        learners = sum(member.names is None for member in members)
        each = Prior(0, FAMILY_PULL * learners, reliance.weight / count / learners)
        priors += [*[each] * learners, *NAMES[: len(members) - learners]]
    return [priors[0]._replace(least=LEAST_FIRST_WEIGHT), *priors[1:]]
