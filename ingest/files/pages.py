"""Splits the text of a saved page, or pasted text, into comments.

Pages come in three layouts: `[author]` above each comment, a date and an author below each, and GitHub's
own page as it is copied.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate, pairwise

from selectolax.lexbor import LexborHTMLParser

from ingest.errors import SpeedstatsError
from ingest.formats.oneflow import run_starts
from ingest.formats.spec import ACTIONS_BOT
from ingest.limits import MAX_HTML_DEPTH
from ingest.model import Comment, PullRequest, account
from ingest.payloads import UNKNOWN_PR, UNKNOWN_REPO
from ingest.text import plain_lines, shortened

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_LOGIN = r"[A-Za-z0-9][\w-]{0,60}+(?:\[bot\])?"
_ABOVE = re.compile(rf"\[({_LOGIN})\]")
# The digits after the colon are the month again, not minutes (PR 9267).
_BELOW = re.compile(rf"({_MONTH}) (\d\d?) ['’‘](\d\d) (\d\d?):\d\d ({_LOGIN})")
_MIRROR_FOOTER = re.compile(r"(\S+) \1 copied to clipboard")

_NAME = re.compile(rf"@?({_LOGIN})(?: bot)?", re.IGNORECASE)
# The date is required in one of GitHub's spellings, because people write "I commented out the test".
_WHEN = (
    rf"(?: on)?(?: (?:{_MONTH} \d.{{0,20}}|\d\d? {_MONTH}.{{0,20}}|.{{1,20}} ago|yesterday|last \w+|now))?"
)
_COMMENTED = re.compile(rf"commented{_WHEN}(?: •.{{0,60}})?")
_NAME_COMMENTED = re.compile(rf"(?:@\S+ )?@?({_LOGIN})(?: ?\(?[Bb]ot\)?)? {_COMMENTED.pattern}")
_FURNITURE = {"", "bot", "Bot", "Copy link", "Contributor", "Collaborator", "Member", "Owner", "Author"}
_EVENT = re.compile(
    r"@(\S+) \1 (?:bot )?(?:added|approved|changed|closed|deleted|enabled|force-pushed|marked|mentioned"
    r"|merged|removed|reopened|requested|reviewed|self-)|Sign up for free to join this conversation"
)
_EVENT_TIME = re.compile(rf" ({_MONTH}) (\d\d?), (\d{{4}}) (\d\d):(\d\d)$")
_MERGED = re.compile(r"(?:@\S+ )?\S+ (?:bot )?merged commit [0-9a-f]{7,40} into (?:\S+:)?(\S+)")
_TITLE = re.compile(r"(.{1,300}?) ?#(\d{1,9})")
_TAB_TITLE = re.compile(
    r"(.{1,300}?)(?: by \S+)? · Pull Request #(\d{1,9}) · ([\w.-]+/[\w.-]+)(?: · GitHub)?"
)
_PREVIEW = re.compile(r"docs preview at: \S{1,200}?(?:/docs/([\w.-]+/[\w.-]+))?/pr/(\d{1,9})\b")

_UNSEEN = ["script", "style", "template", "textarea", "svg", "noscript"]
_BLOCKS = (
    "article, blockquote, body, button, clipboard-copy, dd, details, div, dt, footer, form, h1, h2, h3, h4, "
    "h5, h6, header, hr, li, main, nav, p, pre, section, summary, table, title, tr, ul"
)
_PAIRED_TAG = re.compile(r"<(/?)(?!(?:br|hr|img|input|link|meta|li|p|t[dhr])\b)[a-z][^<>]*+(?<!/)>", re.I)
# These stand in for the breaks and spaces that must outlast the collapsing of HTML's white space.
_BLOCK, _LINE, _CELL, _KEPT_SPACE = "\u2029", "\u2028", "\x1f", "\u00a0"
_PREFORMATTED = str.maketrans("\n\t ", _LINE + _CELL + _KEPT_SPACE)


@dataclass(frozen=True)
class SavedPage:
    """`pull` has the repository and the number where the page shows them. Pasted text has no facts."""

    pull: PullRequest
    comments: list[Comment]
    pasted: bool = False


def read_page(text: str, is_bot: Callable[[str], bool]) -> SavedPage:
    lines = plain_lines(text)
    spaced = [" ".join(line.split()) for line in lines]
    # A comment may hold a line that looks like another layout, so the one that finds the bot most wins.
    layouts = [_github(lines, spaced), _dated_below(lines, spaced), _named_above(lines, is_bot)]
    readings = filter(None, layouts)
    page = max(readings, key=lambda each: sum(is_bot(c.author or "") for c in each.comments), default=None)
    page = page or SavedPage(_facts(), list(_pasted(lines)), pasted=True)
    # People link to other pull requests, but the bot's preview is always this one's.
    previews = Counter(
        (found[1] or UNKNOWN_REPO, int(found[2]))
        for comment in page.comments
        if comment.author is None or account(comment.author) == account(ACTIONS_BOT)
        for found in _PREVIEW.finditer(comment.body)
    )
    repo, pr = max(previews, key=previews.__getitem__, default=(UNKNOWN_REPO, UNKNOWN_PR))
    repo, pr = page.pull.repo or repo, page.pull.pr or pr
    comments = [replace(comment, repo=repo, pr=pr) for comment in page.comments]
    return SavedPage(replace(page.pull, repo=repo, pr=pr), comments, page.pasted)


def _named_above(lines: list[str], is_bot: Callable[[str], bool]) -> SavedPage | None:
    """Reads `[author]` above each comment. Logs have `[INFO]` too, so a bot or a title must show."""
    heads = [(at, found[1]) for at, line in enumerate(lines) if (found := _ABOVE.fullmatch(line))]
    if not heads:
        return None
    opening = [line for line in lines[: heads[0][0]] if line]
    named_bot = any(is_bot(author) or author.endswith("[bot]") for _, author in heads)
    if not named_bot and (len(opening) > 1 or heads[0][1].isupper() or run_starts(opening)):
        return None
    # Within a comment, a name in brackets is a heading only if it stands apart, as headings do.
    if all(not lines[at - 1] for at, author in heads if at and is_bot(author)):
        heads[1:] = [(at, author) for at, author in heads[1:] if not lines[at - 1]]
    ends = [at for at, _ in heads[1:]] + [len(lines)]
    comments = [_comment(lines[at + 1 : end], author) for (at, author), end in zip(heads, ends, strict=True)]
    if run_starts(opening):  # the selection began inside a comment
        return SavedPage(_facts(), [*_pasted(lines[: heads[0][0]]), *comments])
    author = None if is_bot(heads[0][1]) or not opening else heads[0][1]
    return SavedPage(_facts(opening[-1] if opening else None, author), comments)


def _dated_below(lines: list[str], spaced: list[str]) -> SavedPage | None:
    """Reads a date and an author below each comment. `spaced` is the lines with single spaces."""
    comments, start = [], 0
    for at, line in enumerate(spaced):
        if found := _BELOW.fullmatch(line):
            month, day, year, hour, author = found.groups()
            posted_at = _moment(f"20{year}", month, day, hour)
            comment = _comment(lines[start:at], author)
            comments.append(replace(comment, posted_at=posted_at, hour_only=posted_at is not None))
            start = at + 1
    if not comments:
        return None
    rest = [line for line in spaced[start:] if line]
    if run_starts(rest):  # the selection ended before the last comment's author
        comments += _pasted(lines[start:])
    title = next((after for line, after in pairwise(rest) if _MIRROR_FOOTER.fullmatch(line)), None)
    first = comments[0]
    if account(first.author or "") == account(ACTIONS_BOT):
        return SavedPage(_facts(title), comments)
    return SavedPage(_facts(title or first.body.partition("\n")[0] or None, first.author), comments)


def _github(lines: list[str], spaced: list[str]) -> SavedPage | None:
    """Reads GitHub's own page, where a comment runs from its author's name to the next comment or event."""
    heads = list(_github_heads(spaced))
    if not heads:
        return None
    comments = []
    for (at, author), end in zip(heads, [at for at, _ in heads[1:]] + [len(lines)], strict=True):
        start = next((n for n in range(at + 1, end) if spaced[n] not in _FURNITURE), end)
        stop = next((n for n in range(start, end) if _EVENT.match(spaced[n])), end)
        if start < stop:
            comments.append(_comment(lines[start:stop], author))
    return SavedPage(_github_facts(spaced, heads[0]), comments)


def _github_heads(lines: list[str]) -> Iterator[tuple[int, str]]:
    filled = [(at, line) for at, line in enumerate(lines) if line == "Copy link" or line not in _FURNITURE]
    for (at, line), (_, following) in pairwise([*filled, (len(lines), "")]):
        is_name = line != "commented" and (following == "Copy link" or _COMMENTED.fullmatch(following))
        if found := _NAME_COMMENTED.fullmatch(line) or (is_name and _NAME.fullmatch(line)):
            yield at, found[1]


def _github_facts(lines: list[str], first: tuple[int, str]) -> PullRequest:
    pull = _facts()
    for line in lines[: first[0]]:
        if found := _TAB_TITLE.fullmatch(line) or _TITLE.fullmatch(line):
            repo = found[3] if found.re is _TAB_TITLE else UNKNOWN_REPO
            pull = replace(_facts(found[1], first[1]), repo=repo, pr=int(found[2]))
            break
    # The merge shows only its day, which is no time to sort by. The events around it have times.
    if merged := next(filter(None, map(_MERGED.match, lines)), None):
        pull = replace(pull, state="merged", base_branch=merged[1])
    times = (_EVENT_TIME.search(line[-40:]) for line in lines if _EVENT.match(line))
    moments = (_moment(at[3], at[1], at[2], at[4], at[5]) for at in times if at)
    return replace(pull, updated_at=max(filter(None, moments), default=None))


def _pasted(lines: list[str]) -> Iterator[Comment]:
    """Makes one comment of the text, or several where another run begins in it."""
    for start, end in pairwise([0, *run_starts(lines)[1:], len(lines)]):
        yield _comment(lines[start:end], None)


def _comment(lines: Sequence[str], author: str | None) -> Comment:
    # Pasted text keeps its first blank lines, so that a warning has the line number of the file.
    body = "\n".join(lines).strip() if author else "\n".join(lines).rstrip()
    return Comment(repo=UNKNOWN_REPO, pr=UNKNOWN_PR, body=body, author=author)


def _facts(title: str | None = None, author: str | None = None) -> PullRequest:
    return PullRequest(
        repo=UNKNOWN_REPO, pr=UNKNOWN_PR, title=title and shortened(title), author=author, from_page=True
    )


def _moment(year: str, month: str, day: str, hour: str, minute: str = "0") -> datetime | None:
    try:
        return datetime(int(year), _MONTHS.index(month[:3]) + 1, int(day), int(hour), int(minute), tzinfo=UTC)
    except ValueError:
        return None


def visible_text(page: str) -> str:
    """Returns the text that a browser shows of HTML, with folded sections open and tabs between cells."""
    # Parsing takes time in proportion to the tags times their depth.
    if max(accumulate(-1 if tag[1] else 1 for tag in _PAIRED_TAG.finditer(page)), default=0) > MAX_HTML_DEPTH:
        raise SpeedstatsError(f"its HTML is nested deeper than the limit of {MAX_HTML_DEPTH:,}.")
    tree = LexborHTMLParser(page)
    tree.strip_tags(_UNSEEN)
    for node in tree.css("br"):
        node.replace_with(_LINE)
    for node in tree.css("pre"):
        node.replace_with(_BLOCK + node.text().translate(_PREFORMATTED) + _BLOCK)
    for node in tree.css("td + td, td + th, th + td, th + th"):
        node.insert_before(_CELL)
    for node in tree.css(_BLOCKS):
        node.insert_before(_BLOCK + _LINE if node.tag == "table" else _BLOCK)
        node.insert_after(_BLOCK + _LINE if node.tag == "table" else _BLOCK)
    text = re.sub(r"[ \t\r\n]+", " ", tree.root.text() if tree.root else "")
    text = re.sub(f"{_BLOCK}[ {_BLOCK}]*", "\n", text)
    return text.lstrip().replace(_LINE, "\n").replace(_CELL, "\t")
