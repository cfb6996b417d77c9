"""Makes requests to GitHub with the user's token, and deals with redirects, rate limits and failures."""

import json
import math
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import requests
from humanize import naturaldelta, precisedelta
from urllib3.exceptions import NewConnectionError

from ingest.errors import SpeedstatsError
from ingest.limits import MIB
from ingest.payloads import Json
from ingest.progress import Progress, log, no_progress, progress_line
from ingest.text import shortened

PAGE_SIZE = 100
CAPPED = 422  # how GitHub refuses a page too far down a list
GONE = (404, 410)
RETRY_WAITS_S = (0.5, 1, 2, 4, 8)
_TIMEOUT_S = 30  # GitHub itself gives up on a request after 10
_MAX_LIMIT_WAITS = 6  # in a row, for one request
_MAX_WAIT_S = 3700  # a quota lasts an hour
_SECONDARY_WAIT_S = 60.0
_RESERVE = 0.25  # of a quota: the Actions token shares one with every workflow of the repository
_SMALLER_PAGES = (50, 25, 5)  # each divides those before it
_MAX_REDIRECTS = 5
_GH = "What `gh auth token` prints"
_USUAL = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "speedstats",
    "X-GitHub-Api-Version": "2022-11-28",  # later versions drop `merge_commit_sha`
}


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
    size: int  # how many items were asked for


class GitHub:
    """A connection to one API. Requests go one at a time, as GitHub asks."""

    def __init__(
        self, api_url: str, token: str | None, progress: Progress = no_progress, patient: bool = True
    ) -> None:
        self.api_url, self.token = api_url.rstrip("/"), token
        self.progress, self._patient = progress, patient
        self.requests = 0
        self.reserve_after = math.inf  # from this many requests on, the reserve of the quota is not touched
        self.started_at: datetime | None = None  # of the first reply, by GitHub's clock
        self._at_reserve = False
        self._session = requests.Session()
        self._session.headers.update(_HEADERS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def url(self, path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value is not None}
        return self.api_url + path + (f"?{urlencode(given)}" if given else "")

    def object(self, path: str, method: str = "GET", body: Json | None = None, retry: bool = True) -> Json:
        data: Json = self._call(method, self.url(path), body, dict, retry)[0]
        return data

    def nodes(self, query: str, ids: list[str], retry: bool) -> list[Json]:
        """Returns GraphQL's object for each id, and an empty one for what has been deleted."""
        url = f"{self.api_url.removesuffix('/v3')}/graphql"
        reply = self._call("POST", url, {"query": query, "variables": {"ids": ids}}, dict, retry)[0]
        errors = [each for each in reply.get("errors") or () if each.get("type") != "NOT_FOUND"]
        nodes = (reply.get("data") or {}).get("nodes") or ()
        if errors or len(nodes) != len(ids):  # its errors come with status 200
            raise self._refusal(200, str(errors[0].get("message")) if errors else "no data")
        return [node or {} for node in nodes]

    def pages(self, url: str | None) -> Iterator[Page]:
        """Follows a list to its end. A page that keeps timing out is asked for again in smaller parts."""
        visited, retry = set(), True
        while url:
            if url in visited:
                raise UnavailableError("GitHub's pages lead round in a circle")
            visited.add(url)
            try:
                items, reply = self._call("GET", url, None, list, retry)
            except UnavailableError as error:
                if not error.answered or not (url := _smaller_page(url)):
                    raise
                retry = False
                continue
            next_url, last_url = (reply.links.get(name, {}).get("url") for name in ("next", "last"))
            if next_url and _origin(next_url) != _origin(self.api_url):
                # Behind a proxy, links name the inner host. Their query is all that is needed.
                next_url = f"{url.partition('?')[0]}?{next_url.partition('?')[2]}"
            yield Page([item for item in items if isinstance(item, dict)], next_url, last_url, _size(url))
            url, retry = next_url, True

    def wait(self, seconds: float, reason: str) -> None:
        """Counts down to the next try, or fails at once if the user asked not to wait."""
        span = precisedelta(math.ceil(seconds))
        if not self._patient:
            raise SpeedstatsError(f"{reason}, and --no-wait is set. Try again in {span}.")
        log(f"{reason}. Waiting {span} to try again.")
        while seconds > 0:
            self.progress(f"Trying again in {naturaldelta(seconds)}")
            time.sleep(min(seconds, 1))
            seconds -= 1

    def _call(
        self, method: str, url: str, body: Json | None, shape: type, retry: bool
    ) -> tuple[Any, requests.Response]:
        """Repeats a request until it returns JSON of this shape, or until there is no hope of that."""
        if self._at_reserve and self.requests >= self.reserve_after:
            raise ReserveError("The last quarter of this hour's quota is left to other jobs.")
        retry_waits, limit_waits = list(RETRY_WAITS_S if retry else ()), 0
        while True:
            try:
                data, reply = self._send(method, url, body)
                message = str(data.get("message", "") if isinstance(data, dict) else reply.reason)
                if (seconds := _rate_limit_wait(reply, message, limit_waits)) is None:
                    return self._checked(reply.status_code, data, shape, message), reply
            except UnavailableError as error:
                # A host that has never answered is a wrong address or no network, and waiting is no cure.
                if not retry_waits or not (error.answered or self.requests):
                    raise
                self.wait(retry_waits.pop(0), error.reason)
                continue
            limit_waits += 1
            if limit_waits > _MAX_LIMIT_WAITS or seconds > _MAX_WAIT_S:
                raise SpeedstatsError("GitHub's rate limit is not lifting. Try again later.")
            self.wait(seconds, "GitHub's rate limit is reached")

    def _send(self, method: str, url: str, body: Json | None) -> tuple[Any, requests.Response]:
        """Makes one request. It follows redirects itself, as `requests` would turn a POST into a GET."""
        host = urlsplit(self.api_url).netloc
        options: Json = {"allow_redirects": False, "stream": True, "timeout": _TIMEOUT_S}
        for _ in range(_MAX_REDIRECTS):
            try:
                reply = self._session.request(method, url, json=body, auth=self._authorize, **options)
                content = b"".join(reply.iter_content(MIB))  # after each chunk it waits for other threads
            except (requests.RequestException, ValueError) as error:
                raise _unavailable(host, error) from error
            self.requests += 1
            self._at_reserve = bool(self.token) and _is_at_reserve(reply.headers)
            self.started_at = self.started_at or datetime.fromtimestamp(int(_clock(reply.headers)), UTC)
            if not reply.is_redirect:
                with suppress(ValueError, RecursionError):
                    return json.loads(content.decode(errors="replace")), reply
                return None, reply
            url = urljoin(url, reply.headers["Location"])
        raise SpeedstatsError(f"{host} redirects without end. Check --api-url.")

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.token and _origin(request.url or "") == _origin(self.api_url):
            request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _checked(self, status: int, data: Any, shape: type, message: str) -> Any:
        if status == 204:
            return shape()
        if status < 300 and isinstance(data, shape):
            return data
        if status < 300:
            raise UnavailableError(f"The reply from {self.api_url} is not the JSON of GitHub's API")
        if status >= 500 or status == 408:
            raise UnavailableError(f"GitHub answered with error {status}")
        if status == 401:
            problem = "GitHub refused the token" if self.token else "GitHub wants a token"
            raise RefusedError(status, f"{problem}. Put a valid one in GH_TOKEN, or run `gh auth login`.")
        raise self._refusal(status, message)

    def _refusal(self, status: int, message: str) -> RefusedError:
        said = " ".join((message.replace(self.token, "***") if self.token else message).split())
        return RefusedError(status, f"GitHub refused the request ({status}: {shortened(said).rstrip('.')}).")


@contextmanager
def connect(api_url: str, patient: bool = True) -> Iterator[GitHub]:
    """Opens a connection that shows its progress. Unless it is `patient`, it fails where it would wait."""
    with progress_line() as progress, GitHub(api_url, _find_token(api_url), progress, patient) as hub:
        progress("Asking GitHub")
        yield hub


def _find_token(api_url: str) -> str | None:
    """Finds the user's token where the `gh` command does."""
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    # GH_TOKEN is usually for github.com, so any other host gets it only if it has no token of its own.
    for source in (*_USUAL, _GH) if host == "github.com" else (*_ENTERPRISE, _GH, *_USUAL):
        token = (_ask_gh(host) if source == _GH else os.environ.get(source, "")).strip()
        if re.fullmatch(r"[!-~]+", token):
            return token
        if token:  # `requests` would refuse it too, but with the token in its message
            raise SpeedstatsError(f"{source} is no token: it has spaces or odd characters. Set it again.")
    return None


def _ask_gh(host: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _USUAL}  # or gh may echo them
    command = ["gh", "auth", "token", "--hostname", host]
    with suppress(OSError, subprocess.SubprocessError):
        login = subprocess.run(command, env=env, input=b"", capture_output=True, check=True, timeout=10)
        return login.stdout.decode(errors="replace")
    return ""


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


def _unavailable(host: str, error: Exception) -> UnavailableError:
    if isinstance(error, requests.exceptions.SSLError):
        problem = f"The secure connection to {host} failed (a private CA goes in REQUESTS_CA_BUNDLE)"
        return UnavailableError(problem, answered=False)
    cause = getattr(error.args[0], "reason", None) if error.args else None
    unreachable = (NewConnectionError, requests.ConnectTimeout, requests.exceptions.ProxyError)
    if isinstance(error, unreachable) or isinstance(cause, unreachable):
        return UnavailableError(f"Cannot reach {host}", answered=False)
    return UnavailableError(f"The reply from {host} timed out or was cut off")


def _rate_limit_wait(reply: requests.Response, message: str, earlier_waits: int) -> float | None:
    """Returns how long a rate limit lasts, and None for any other reply, such as a missing permission."""
    if reply.status_code not in (403, 429):
        return None
    if (after := _number(reply.headers, "Retry-After")) is not None:
        return max(1, after)
    exhausted = _number(reply.headers, "X-RateLimit-Remaining") == 0
    if exhausted and (reset := _number(reply.headers, "X-RateLimit-Reset")):
        return max(0, reset - _clock(reply.headers)) + 1
    says_so = any(words in message.lower() for words in ("rate limit", "abuse detection"))
    if exhausted or says_so or reply.status_code == 429:
        return _SECONDARY_WAIT_S * 2.0**earlier_waits
    return None


def _is_at_reserve(headers: Mapping[str, str]) -> bool:
    left, limit = _number(headers, "X-RateLimit-Remaining"), _number(headers, "X-RateLimit-Limit")
    return left is not None and limit is not None and left <= _RESERVE * limit  # Enterprise may have no quota


def _number(headers: Mapping[str, str], name: str) -> float | None:
    return float(headers[name]) if headers.get(name, "").isdecimal() else None


def _clock(headers: Mapping[str, str]) -> float:
    """Returns GitHub's time, since ours may be wrong."""
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("Date", "")).timestamp()
    return time.time()


def _smaller_page(url: str) -> str | None:
    """Returns the address of a shorter page that starts at the same row."""
    query, size = query_of(url), _size(url)
    if not (smaller := next((each for each in _SMALLER_PAGES if each < size), None)):
        return None
    page = {"page": (int(query["page"]) - 1) * size // smaller + 1} if "page" in query else {}
    return f"{url.partition('?')[0]}?{urlencode({**query, 'per_page': smaller, **page})}"


def _size(url: str) -> int:
    return int(query_of(url).get("per_page", PAGE_SIZE))


def _origin(url: str) -> tuple[str, str | None, int] | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    return None
