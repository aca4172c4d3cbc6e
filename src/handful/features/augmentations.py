"""The changes of pose that training images are also seen under. Imports nothing heavy."""

from typing import NamedTuple


class Augmentation(NamedTuple):
    turn: float = 0  # degrees
    zoom: float = 1
    shear: float = 0
    shift: tuple[int, int] = (0, 0)  # pixels of the sketch
    mirror: bool = False


IDENTITY = Augmentation()

# Each set starts with the image itself, and a large training set uses only the first few.
JITTER = (
    IDENTITY,
    *(Augmentation(turn=turn) for turn in (12, -12)),
    *(Augmentation(zoom=zoom) for zoom in (1.15, 0.87)),
    *(Augmentation(shift=shift) for shift in ((3, 0), (-3, 0), (0, 3), (0, -3))),
    *(Augmentation(shear=shear) for shear in (0.2, -0.2)),
)
# Turns of up to 36 degrees, every other one mirrored, and most of them a little off centre.
SWAY = tuple(
    Augmentation(3.3 * step, shift=((number + 1) % 3 - 1, (number // 3 + 1) % 3 - 1), mirror=step % 2 == 1)
    for number, step in enumerate(sorted(range(-11, 12), key=abs))
)
FLIPS = tuple(Augmentation(turn, mirror=mirror) for turn in (0, 180) for mirror in (False, True))
# Photos gain from the first two, and images with no "up" from all four.
CLOSER_AND_TURNED = (IDENTITY, Augmentation(zoom=4 / 3, mirror=True), Augmentation(90), Augmentation(180))
