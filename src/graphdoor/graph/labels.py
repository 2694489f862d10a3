"""What a node's label and its role in a split can be."""

from enum import IntEnum

UNKNOWN = -1
"""The label of a node whose class is not known."""


class Role(IntEnum):
    """The part that a node plays in a split."""

    UNLABELLED = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3
