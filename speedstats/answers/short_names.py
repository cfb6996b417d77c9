"""Long names cut to fit, so that what tells them apart is what shows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix

from speedstats.answers.names import HOME

_LAST_PART = re.compile(r"[^\W_]*$")
_PART = re.compile(r"(?<=[\W_])[^\W_]")


def short_names(names: Sequence[str], most: int) -> list[str]:
    """Cut each name to `most` characters. First its file or package goes, and then a start that it shares."""
    cores = {name: re.sub(HOME, "", name) for name in names}
    uses = Counter(cores.values())
    names = [cores[name] if uses[cores[name]] == 1 else name for name in names]
    shared = dict.fromkeys(names, "")
    for pair in pairwise(sorted(shared)):
        start = commonprefix(pair)  # noqa: RUF071
        shared |= {name: max(shared[name], start, key=len) for name in pair}
    return [_cut(name, len(_LAST_PART.sub("", shared[name])), most) for name in names]


def _cut(name: str, shared: int, most: int) -> str:
    if len(name) <= most:
        return name
    if (part := _PART.search(name, len(name) + 1 - most)) and part.start() <= shared:
        return f"…{name[part.start() :]}"
    rest = f"…{name[shared:]}" if shared else name
    head = (most - 1) // 2
    return rest if len(rest) <= most else f"{rest[:head]}…{rest[head + 1 - most :]}"
