"""Makes requests to GitHub, and deals with redirects, rate limits and passing failures."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import requests
from humanize import precisedelta
from urllib3.exceptions import NewConnectionError

from ingest.errors import SpeedstatsError
from ingest.github.stages import OVERLAP
from ingest.payloads import Json
from ingest.progress import Progress, log, no_progress
from ingest.text import shortened

PAGE_SIZE = 100
RETRY_WAITS_S = (0.5, 1, 2, 4, 8)
TIMEOUT_S = 30  # GitHub itself gives up on a request after 10
MAX_LIMIT_WAITS = 6  # in a row, for one request
MAX_WAIT_S = 3700  # a quota lasts an hour
SECONDARY_WAIT_S = 60
RESERVE = 0.25  # of a quota: the Actions token shares one with every workflow of the repository
_LIMIT_WORDS = ("rate limit", "abuse detection")
CAPPED = 422  # how GitHub refuses a page too far down a list
GONE = (404, 410)
_SMALLER_PAGES = (50, 25, 5)  # each divides those before it
_MAX_REDIRECTS = 5
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "speedstats",
    "X-GitHub-Api-Version": "2022-11-28",  # later versions drop `merge_commit_sha`
}

Wait = Callable[[float, str], None]  # gets the seconds and the reason; it may raise to stop instead


class RefusedError(SpeedstatsError):
    """GitHub's answer was no, and would be again."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class UnavailableError(SpeedstatsError):
    """No usable answer came. `answered` is false if not even a connection could be made."""

    def __init__(self, reason: str, answered: bool = True) -> None:
        super().__init__(f"{reason}. {'Try again later' if answered else 'Check the network and --api-url'}.")
        self.reason, self.answered = reason, answered


class ReserveError(SpeedstatsError):
    """Work that can wait has reached the part of the quota that is left to other jobs."""


@dataclass(frozen=True)
class Page:
    items: list[Json]
    next_url: str | None
    last_url: str | None
    size: int  # that was asked for


class GitHub:
    """A connection to one API. Requests go one at a time, as GitHub asks."""

    def __init__(
        self, api_url: str, token: str | None, progress: Progress = no_progress, patient: bool = True
    ) -> None:
        self.api_url = api_url.rstrip("/")
        self.progress, self._patient = progress, patient
        self.wait: Wait = self._wait
        self.requests = 0
        self.has_token = token is not None
        self.spare_reserve_after: int | None = None  # once it has made this many requests
        self._at_reserve = False
        self._began: datetime | None = None
        self.token = token
        self._session = requests.Session()
        self._session.headers.update(_HEADERS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def _wait(self, seconds: float, reason: str) -> None:
        span = precisedelta(math.ceil(seconds))
        if not self._patient:
            raise SpeedstatsError(f"{reason}, and --no-wait is set. Try again in {span}.")
        log(f"{reason}. Waiting {span} to try again.")
        time.sleep(seconds)

    def url(self, path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value is not None}
        return self.api_url + path + (f"?{urlencode(given)}" if given else "")

    def object(self, path: str, method: str = "GET", body: Json | None = None, retry: bool = True) -> Json:
        data: Json = self._call(method, self.url(path), body, dict, retry)[0]
        return data

    def nodes(self, query: str, ids: list[str], retry: bool) -> list[Json]:
        """Gives GraphQL's object for each id, and an empty one for what has been deleted."""
        url = f"{self.api_url.removesuffix('/v3')}/graphql"
        reply = self._call("POST", url, {"query": query, "variables": {"ids": ids}}, dict, retry)[0]
        errors = [each for each in reply.get("errors") or () if each.get("type") != "NOT_FOUND"]
        nodes = (reply.get("data") or {}).get("nodes") or ()
        if errors or len(nodes) != len(ids):  # its errors come with status 200
            raise self._refusal(200, str(errors[0].get("message")) if errors else "no data")
        return [node or {} for node in nodes]

    def not_ahead(self, mark: datetime) -> datetime:
        """Holds back a time to resume from, so that a record dated in the future hides no earlier one."""
        return min(mark, self._began - OVERLAP) if self._began else mark

    def page(self, url: str, retry: bool = True) -> Page:
        items, reply = self._call("GET", url, None, list, retry)
        link = reply.links.get("next", {}).get("url")
        if link and _origin(link) != _origin(self.api_url):
            # Behind a proxy, links name the inner host. Their query is all that is needed.
            link = f"{url.partition('?')[0]}?{link.partition('?')[2]}"
        last = reply.links.get("last", {}).get("url")
        return Page([item for item in items if isinstance(item, dict)], link, last, _size(url))

    def pages(self, url: str | None) -> Iterator[Page]:
        """Follows a list to its end. A page that keeps timing out is asked for again in smaller parts."""
        visited, retry = set(), True
        while url:
            if url in visited:
                raise UnavailableError("GitHub's pages lead round in a circle")
            visited.add(url)
            try:
                page = self.page(url, retry)
            except UnavailableError as error:
                if not error.answered or not (url := _smaller(url)):
                    raise
                retry = False
                continue
            yield page
            url, retry = page.next_url, True

    def _call(
        self, method: str, url: str, body: Json | None, shape: type, retry: bool
    ) -> tuple[Any, requests.Response]:
        if self._at_reserve and self.spare_reserve_after and self.requests >= self.spare_reserve_after:
            raise ReserveError("The last quarter of this hour's quota is left to other jobs.")
        waits, limits = list(RETRY_WAITS_S if retry else ()), 0
        while True:
            try:
                reply = self._send(method, url, body)
                status, seconds = reply.status_code, None
                if status in (403, 429):
                    seconds = _limit_wait(status, reply.headers, _message(reply), limits)
                if seconds is None:
                    return self._data(reply, shape), reply
            except UnavailableError as error:
                # A host that has never answered is a wrong address or no network: waiting is no cure.
                if not waits or not (error.answered or self.requests):
                    raise
                self.wait(waits.pop(0), error.reason)
                continue
            limits += 1
            if limits > MAX_LIMIT_WAITS or seconds > MAX_WAIT_S:
                raise SpeedstatsError("GitHub's rate limit is not lifting. Try again later.")
            self.wait(seconds, "GitHub's rate limit is reached")

    def _send(self, method: str, url: str, body: Json | None) -> requests.Response:
        """Follows redirects itself, since `requests` would turn a POST into a GET and consult .netrc."""
        host = urlsplit(self.api_url).netloc
        for _ in range(_MAX_REDIRECTS):
            try:
                reply = self._session.request(
                    method, url, json=body, auth=self._authorize, allow_redirects=False, timeout=TIMEOUT_S
                )
            except requests.exceptions.SSLError as error:
                problem = f"The secure connection to {host} failed (a private CA goes in REQUESTS_CA_BUNDLE)"
                raise UnavailableError(problem, answered=False) from error
            except (requests.RequestException, ValueError) as error:
                if _never_connected(error):
                    raise UnavailableError(f"Cannot reach {host}", answered=False) from error
                raise UnavailableError(f"The reply from {host} timed out or was cut off") from error
            self.requests += 1
            self._at_reserve = self.has_token and _is_at_reserve(reply.headers)
            self._began = self._began or datetime.fromtimestamp(int(_clock(reply.headers)), UTC)
            if not reply.is_redirect:
                return reply
            url = urljoin(url, reply.headers["Location"])
        raise SpeedstatsError(f"{host} redirects without end. Check --api-url.")

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.token and _origin(request.url or "") == _origin(self.api_url):
            request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _data(self, reply: requests.Response, shape: type) -> Any:
        status, data = reply.status_code, _json(reply)
        if status == 204:
            return shape()
        if status < 300 and isinstance(data, shape):
            return data
        if status < 300:
            raise UnavailableError(f"The reply from {self.api_url} is not the JSON of GitHub's API")
        if status >= 500 or status == 408:
            raise UnavailableError(f"GitHub answered with error {status}")
        if status == 401 and self.token:
            raise RefusedError(
                status, "GitHub refused the token. Put a valid one in GH_TOKEN, or run `gh auth login`."
            )
        if status == 401:
            raise RefusedError(status, "GitHub wants a token. Put one in GH_TOKEN, or run `gh auth login`.")
        raise self._refusal(status, _message(reply))

    def _refusal(self, status: int, message: str) -> RefusedError:
        said = message.replace(self.token, "***") if self.token else message
        return RefusedError(status, f"GitHub refused the request ({status}: {shortened(said).rstrip('.')}).")


def _clock(headers: Mapping[str, str]) -> float:
    """Gives GitHub's time, since ours may be wrong."""
    return _number(headers.get("Date")) or time.time()


def _is_at_reserve(headers: Mapping[str, str]) -> bool:
    left, limit = (_number(headers.get(f"X-RateLimit-{name}")) for name in ("Remaining", "Limit"))
    return left is not None and limit is not None and left <= RESERVE * limit  # Enterprise may have no quota


def _limit_wait(status: int, headers: Mapping[str, str], message: str, earlier_waits: int) -> float | None:
    """Gives how long a rate limit lasts, and None for any other refusal, such as a missing permission."""
    if (after := _number(headers.get("Retry-After"))) is not None:
        return max(1, after - _clock(headers) if "GMT" in headers["Retry-After"] else after)
    exhausted = headers.get("X-RateLimit-Remaining") == "0"
    if exhausted and (reset := _number(headers.get("X-RateLimit-Reset"))):
        return max(0, reset - _clock(headers)) + 1
    if exhausted or status == 429 or any(word in message.lower() for word in _LIMIT_WORDS):
        return float(SECONDARY_WAIT_S * 2**earlier_waits)
    return None


def _number(header: str | None) -> float | None:
    """Reads a header's number, or its date as seconds since 1970."""
    try:
        seconds = (
            parsedate_to_datetime(header).timestamp() if header and "GMT" in header else float(header or "")
        )
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) else None


def _smaller(url: str) -> str | None:
    """Gives the address of a shorter page that starts at the same row."""
    path, _, text = url.partition("?")
    query = dict(parse_qsl(text))
    size = _size(url)
    if not (smaller := next((each for each in _SMALLER_PAGES if each < size), None)):
        return None
    page = {"page": (int(query["page"]) - 1) * size // smaller + 1} if "page" in query else {}
    return f"{path}?{urlencode({**query, 'per_page': smaller, **page})}"


def _size(url: str) -> int:
    return int(dict(parse_qsl(urlsplit(url).query)).get("per_page", PAGE_SIZE))


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except (ValueError, RecursionError):
        return None


def _message(reply: requests.Response) -> str:
    data = _json(reply)
    return " ".join(str(data.get("message", "") if isinstance(data, dict) else reply.reason).split())


def _origin(url: str) -> tuple[str, str | None, int] | None:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None


def _never_connected(error: Exception) -> bool:
    cause = getattr(error.args[0], "reason", None) if error.args else None
    return isinstance(cause, NewConnectionError) or isinstance(
        error, requests.ConnectTimeout | requests.exceptions.ProxyError
    )
