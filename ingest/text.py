"""Takes out of text what terminals, logs and editors put into it."""

import os
import re

# `gh` writes the escape character as ^[.
_COLOUR = re.compile(r"(?:\x1b|\^\[)\[[0-9;?]{0,40}[A-Za-z]")
# `gh run view --log` puts the job and the step before the time.
_LOG_TIME = re.compile(
    r"^(?:[^\t\n]{0,200}+\t[^\t\n]{0,200}+\t)?\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z ?",
    re.MULTILINE,
)
_REPLACEMENTS = {
    **dict.fromkeys(["\r\r\n", "\r\n", *"\r\x85\u2028\u2029"], "\n"),
    **dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufe0e\ufe0f\ufeff", ""),
}
_LOG_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:)|##(?=\[)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def without_log_marks(text: str) -> str:
    """Removes ANSI colours and the timestamps of an Actions log."""
    if "\x1b" in text or "^" in text:
        text = _COLOUR.sub("", text)
    return _LOG_TIME.sub("", text) if "Z" in text else text


def plain_lines(text: str) -> list[str]:
    """Returns the lines as a reader sees them, unindented, and numbered as in the original."""
    for odd, plain in _REPLACEMENTS.items():
        if odd[0] in text:  # many times quicker than a regular expression or str.translate
            text = text.replace(odd, plain)
    return list(map(str.strip, without_log_marks(text).split("\n")))


def printable(text: str) -> str:
    """Replaces whatever in the text a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def inert(text: str) -> str:
    """Breaks up what GitHub Actions would obey in a job's log: `::` at the start of a line, and `##[`."""
    return _LOG_COMMAND.sub("\\g<0> ", text) if os.environ.get("GITHUB_ACTIONS") else text


def shortened(text: str, most: int = 300) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
