"""A schedule is a story, and the faults that its writes meet. All of it follows from a seed."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tests.faults.stories import LIFE_CYCLES, RANDOM_EDITS

BURSTS = ("lost answer", "409", "429", "500")
SINGLES = ("kill", "dashboard hangs", "dashboard talks rubbish")


@dataclass(frozen=True)
class Schedule:
    story: Callable
    seed: int = 0
    faults: Mapping[int, str] = field(default_factory=dict)  # By the number of the write, from 1.
    swaps: bool = False  # The first worker that the operator deletes has just given its name to a stranger.

    def __str__(self):
        return f"{self.story.__name__}(seed={self.seed}, faults={dict(self.faults)}, swaps={self.swaps})"


def kills(writes):
    """Death after each write of each life cycle. `writes` has their number in a run without faults."""
    return [Schedule(story, faults={n: "kill"}) for story in LIFE_CYCLES for n in range(1, writes[story] + 1)]


def seeded(seed, writes):
    chance, stories, faults = random.Random(seed), LIFE_CYCLES + RANDOM_EDITS, {}
    story = stories[seed % len(stories)]
    for _ in range(chance.randint(1, 4)):
        first, fault = chance.randint(1, writes[story]), chance.choice(BURSTS * 2 + SINGLES)
        faults |= dict.fromkeys(range(first, first + (chance.randint(1, 4) if fault in BURSTS else 1)), fault)
    return Schedule(story, seed, faults, swaps=chance.random() < 0.5)
