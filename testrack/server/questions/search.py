"""Binary search through commits, some of which cannot be judged."""

from collections.abc import Callable, Sequence
from itertools import pairwise


def first_bad(commits: Sequence[str], is_bad: Callable[[str], bool | None]) -> Sequence[str]:
    """The commits of which one is the first bad one: several, if None is all that those before it give.

    `commits` go from the oldest, which follows a good one, to a bad one.
    """
    good, bad = -1, len(commits) - 1
    unjudged: list[int] = []
    while True:
        edges = [good, *sorted(index for index in unjudged if good < index < bad), bad]
        # Commits that do not build come in stretches, so the widest gap is the best place to look.
        start, end = max(pairwise(edges), key=lambda gap: gap[1] - gap[0])
        if end - start < 2:
            return commits[good + 1 : bad + 1]
        middle = (start + end) // 2
        match is_bad(commits[middle]):
            case None:
                unjudged.append(middle)
            case True:
                bad = middle
            case False:
                good = middle
