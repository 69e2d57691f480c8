"""Line diffs. A text's lines are `text.split("\\n")`, so a final line break is an empty last line."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

# The best alignment takes a bit for each pair of lines. Past this many pairs a banded one is used.
_MAX_EXACT_PAIRS = 100_000_000


class Hunk(NamedTuple):
    """Lines `start` up to `end` become `lines`."""

    start: int
    end: int
    lines: tuple[str, ...]

    @property
    def growth(self) -> int:
        return len(self.lines) - (self.end - self.start)

    def moved(self, by: int) -> "Hunk":
        return Hunk(self.start + by, self.end + by, self.lines)


def common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """The lengths of the common start and of the common end, which do not overlap."""

    def longest(limit: int, from_end: bool) -> int:
        low, high = 0, limit
        while low < high:  # slices are compared in C, which beats a loop over the items
            middle = (low + high + 1) // 2
            if from_end:
                equal = old[len(old) - middle : len(old) - low] == new[len(new) - middle : len(new) - low]
            else:
                equal = old[low:middle] == new[low:middle]
            low, high = (middle, high) if equal else (low, middle - 1)
        return low

    shorter = min(len(old), len(new))
    head = longest(shorter, from_end=False)
    return head, longest(shorter - head, from_end=True)


def diff_lines(old: list[str], new: list[str]) -> list[Hunk]:
    head, tail = common_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    hunks = []
    old_at = new_at = 0
    for old_match, new_match in [*_matching_lines(old, new), (len(old), len(new))]:
        if old_match > old_at or new_match > new_at:
            hunks.append(Hunk(head + old_at, head + old_match, tuple(new[new_at:new_match])))
        old_at, new_at = old_match + 1, new_match + 1
    return hunks


def _matching_lines(old: list[str], new: list[str]) -> Iterable[tuple[int, int]]:
    # Lines that only one side has cannot match. Leaving them out makes a rewrite as quick as a small change.
    numbers = {line: number for number, line in enumerate(set(old).intersection(new))}
    if not numbers:
        return
    from rapidfuzz.distance import LCSseq, Levenshtein

    old_places, new_places = ([at for at, line in enumerate(side) if line in numbers] for side in (old, new))
    left, right = [numbers[old[at]] for at in old_places], [numbers[new[at]] for at in new_places]
    if len(left) * len(right) <= _MAX_EXACT_PAIRS:
        operations = LCSseq.editops(left, right)
    else:
        operations = Levenshtein.editops(left, right, score_hint=64)
    for block in operations.as_matching_blocks():
        yield from zip(
            old_places[block.a : block.a + block.size], new_places[block.b : block.b + block.size], strict=True
        )


def apply_hunks(lines: list[str], hunks: Iterable[Hunk]) -> list[str]:
    """The hunks are in order and do not overlap."""
    result: list[str] = []
    done = 0
    for hunk in hunks:
        result += lines[done : hunk.start]
        result += hunk.lines
        done = hunk.end
    return result + lines[done:]
