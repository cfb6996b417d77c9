"""What the headers of a reply say of GitHub's clock and of its rate limits."""

import math
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

SECONDARY_WAIT_S = 60
RESERVE = 0.25  # of a quota: the Actions token shares one with every workflow of the repository
_LIMIT_WORDS = ("rate limit", "abuse detection")

Headers = Mapping[str, str]


def clock(headers: Headers) -> float:
    """GitHub's, since ours may be wrong."""
    return _number(headers.get("Date")) or time.time()


def is_low(headers: Headers) -> bool:
    """Whether work that can wait should. Enterprise Server has no quota by default."""
    left, limit = (_number(headers.get(f"X-RateLimit-{name}")) for name in ("Remaining", "Limit"))
    return left is not None and limit is not None and left <= RESERVE * limit


def limit_wait(status: int, headers: Headers, message: str, earlier_waits: int) -> float | None:
    """How long a rate limit lasts. None for any other refusal, such as a 403 for a missing permission."""
    if (after := _number(headers.get("Retry-After"))) is not None:
        return max(1, after - clock(headers) if "GMT" in headers["Retry-After"] else after)
    exhausted = headers.get("X-RateLimit-Remaining") == "0"
    if exhausted and (reset := _number(headers.get("X-RateLimit-Reset"))):
        return max(0, reset - clock(headers)) + 1
    if exhausted or status == 429 or any(word in message.lower() for word in _LIMIT_WORDS):
        return float(SECONDARY_WAIT_S * 2**earlier_waits)
    return None


def _number(header: str | None) -> float | None:
    """A header's number, or its date as seconds since 1970."""
    try:
        seconds = (
            parsedate_to_datetime(header).timestamp() if header and "GMT" in header else float(header or "")
        )
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) else None
