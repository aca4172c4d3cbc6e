"""Looks for faults in a labelled collection."""

import msgspec

from handful.extraction import Machine
from handful.training import Training


class Finding(msgspec.Struct, frozen=True):
    kind: str
    paths: list[str]
    message: str


def findings_of(training: Training, machine: Machine) -> list[Finding]:
    """What is wrong with the training images, most serious first."""
    return [
        Finding("unreadable", [name], f"{name}: {cause}.") for name, cause in training.examples.unreadable
    ]
