"""Tells under which heading, or after which marked line, each line of a comment stands."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence

from ingest.formats.cells import plain
from ingest.formats.entries import searcher
from ingest.limits import MAX_PATTERN_LINE_CHARS

_HEADING = re.compile(
    r"(?:(?P<hashes>#{1,6}) |(?:<details[^<>]*>\s*)?(?P<summary><summary>)|<h(?P<level>\d)>|(?=\*\*))"
    r"(?P<text>.+?)(?:</summary>|</h\d>|$)"
)
_SUMMARY_LEVEL, _BOLD_LEVEL = 7, 8
# What differs from run to run: addresses, dates, times, hashes (a round number is none), pull requests.
_PASSING = re.compile(
    r"(?: ?\b(?:for|at|on|of)\b| ?@)? ?(?:https?://\S+|\b\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?"
    r"|\b\d\d?:\d\d(?::\d\d)?(?: ?UTC|Z)?"
    r"|(?:\b(?:PR|run|build) )?#\d+|\b(?=[a-f]*\d)[0-9a-f]{7,40}\b(?<!000))"
)

Lookup = Callable[[int], str | None]


def lookup(marks: dict[int, str], before: str | None = None) -> Lookup:
    """For a line's number, the last of the marks at it or above it, else `before`."""
    starts, texts = list(marks), [before, *marks.values()]
    return lambda number: texts[bisect(starts, number)] or None


def matches(lines: Sequence[str], pattern: str | None) -> dict[int, str]:
    """By line number, what the pattern's first group (else all of it) matches."""
    if pattern is None:
        return {}
    search = searcher(pattern)
    found = ((number, search(number, line)) for number, line in enumerate(lines, 1))
    texts = {number: plain(match[min(1, match.re.groups)] or "") for number, match in found if match}
    return {number: text for number, text in texts.items() if text}


def headings(lines: Sequence[str]) -> dict[int, str]:
    """By line number. One that comes twice, as `Results` under each system, takes its parent's too."""
    paths: dict[int, tuple[str, ...]] = {}
    above: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        if (found := _HEADING.match(line[:MAX_PATTERN_LINE_CHARS])) and (text := plain(found["text"])):
            level = len(found["hashes"] or "") or int(found["level"] or 0)
            level = level or (_SUMMARY_LEVEL if found["summary"] else _BOLD_LEVEL)
            above = {each: title for each, title in above.items() if each < level} | {level: text}
            paths[number] = tuple(above.values())
    ends = Counter(path[start:] for path in set(paths.values()) for start in range(len(path)))
    own = {
        number: next((path[-size:] for size in range(1, len(path)) if ends[path[-size:]] == 1), path)
        for number, path in paths.items()
    }
    return steady({number: ", ".join(path) for number, path in own.items()})


def steady(marks: dict[int, str]) -> dict[int, str]:
    """The marks without what would be different in the next run, unless only that tells two of them apart."""
    kept = {text: _without_passing(text) for text in marks.values()}
    uses = Counter(kept.values())
    return {number: kept[text] if uses[kept[text]] == 1 else text for number, text in marks.items()}


def _without_passing(text: str) -> str:
    rest, found = _PASSING.subn("", text)
    return " ".join(re.sub(r"\([ ,]*\)|\[[ ,]*\]", "", rest).split()).strip(" ,:@-–—") if found else text
