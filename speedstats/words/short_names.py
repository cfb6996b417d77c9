"""Long names cut to fit, so that what tells them apart is what shows."""

import re
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix

_LAST_PART = re.compile(r"[^\W_]*$")


def short_names(names: Sequence[str], most: int) -> list[str]:
    """Each in at most `most` characters. A start that another name has too is the first to go."""
    ordered = sorted(set(names))
    shared = dict.fromkeys(ordered, "")
    for pair in pairwise(ordered):
        start = commonprefix(pair)  # noqa: RUF071
        shared |= {name: max(shared[name], start, key=len) for name in pair}
    return [_cut(name, len(_LAST_PART.sub("", shared[name])), most) for name in names]


def _cut(name: str, shared: int, most: int) -> str:
    if len(name) <= most:
        return name
    if len(name) - shared < most:
        return f"…{name[1 - most :]}"
    rest = f"…{name[shared:]}" if shared else name
    head = (most - 1) // 2
    return f"{rest[:head]}…{rest[head + 1 - most :]}"
