"""A stand-in for GitHub's API on 127.0.0.1, with switches for each way in which the real one loses data.

    with LoopbackGitHub(pulls, comments) as hub:
        ...  # speedstats ingest OWNER/REPO --api-url hub.url
        hub.add(comments=[...])
        hub.merge("owner/repo", 12)

Records without dates or ids get them from the server's own clock, which starts after the newest record.
"""

import json
import re
import sys
import threading
import time
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import attrgetter
from urllib.parse import parse_qsl, urlencode, urlsplit

from ingest.model import Comment
from tests.github_json import comment_json, iso, pull_json, release_json, review_json

FIRST_ID = 5_000_000_000  # past 32 bits, as real ids are
BOT = "github-actions[bot]"


@dataclass
class Reply:
    status: int
    data: object = None  # JSON, or bytes to send as they are
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: dict | None


def refusal(status, message, **headers):
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Reply(status, {"message": message, "status": str(status)}, headers)


def primary_limit(status=403, seconds=1):
    reset = int(time.time()) + seconds
    return refusal(status, "API rate limit exceeded", x_ratelimit_remaining=0, x_ratelimit_reset=reset)


def secondary_limit(status=403, **headers):
    return refusal(status, "You have exceeded a secondary rate limit.", **headers)


NOT_FOUND = refusal(404, "Not Found")
NO_COMMIT = refusal(422, "No commit found for SHA")
BAD_TOKEN = refusal(401, "Bad credentials")
NO_PERMISSION = refusal(403, "Resource not accessible by integration")
BAD_GATEWAY = Reply(502, b"<html><h1>Unicorn!</h1></html>", {"Content-Type": "text/html"})
CUT_BODY = Reply(200, b'[{"id": 5', {"Content-Length": "4096", "Connection": "close"})
HANG_UP = Reply(0)


class LoopbackGitHub:
    def __init__(self, pulls=(), comments=(), **switches):
        self.cap = 30_000  # how far down the list of all comments a page may reach
        self.pulls_cap = 10**9
        self.cap_ending = "422"  # or "no next", or "empty page"
        self.inclusive_since = True
        self.cursor_links = False  # `after=` in place of `page=`, and no `last`
        self.link_origin = None  # as behind a proxy
        self.prefix = ""  # "/api/v3" for Enterprise Server
        self.crlf = False
        self.latency = 0.0
        self.login = None  # whose token it is; None is the Actions token, which may not ask
        self.lost_posts = 0  # this many POSTs are stored and then answered with 502
        self.quota = None  # REST requests left of 1,000, or None for no limit
        self.graphql = True
        self.locked = set()  # numbers of pull requests
        self.faults = {}  # a request's ordinal, from 1, to the Reply that it gets
        self.before = lambda request: None  # runs before each request, and may return a Reply
        assert switches.keys() <= vars(self).keys(), switches
        vars(self).update(switches)

        self.requests = []
        self.pulls = defaultdict(dict)  # by repository, then number
        self.comments = {}  # by id
        self.reviews = defaultdict(list)  # Comment records by (repository, number)
        self.texts = defaultdict(list)  # of what was edited, by node id: each text and its time, oldest first
        self.releases = defaultdict(list)  # Release records by repository, oldest first; undated is a draft
        self.labels = defaultdict(dict)  # by number, each with when it was added
        self.parents = {}  # of a commit
        self.statuses = defaultdict(list)  # as they were posted, by commit
        self.now = datetime(2020, 1, 1, tzinfo=UTC)
        self._names, self._moved, self._last_id, self._orders = [], {}, FIRST_ID, {}
        self._lock = threading.RLock()
        self.add(pulls, comments)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + self.prefix
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, pulls=(), comments=()):
        """Adds or replaces records, and gives the comments as stored."""
        with self._lock:
            self._orders.clear()
            for pull in pulls:
                created_at = pull.created_at or pull.merged_at or pull.updated_at or self._tick()
                updated_at = pull.updated_at or pull.merged_at or pull.closed_at or created_at
                self.pulls[pull.repo][pull.pr] = replace(pull, created_at=created_at, updated_at=updated_at)
                self._note(pull.repo, updated_at)
            return [self._add_comment(comment) for comment in comments]

    def update(self, repo, pr, **facts):
        self.add([replace(self.pulls[repo][pr], **{"updated_at": self._tick()} | facts)])

    def merge(self, repo, pr, at=None):
        at = at or self._tick()
        self.update(repo, pr, state="merged", merged_at=at, closed_at=at, merge_commit=f"{pr:040x}")

    def edit(self, github_id, body):
        old = self.comments[github_id]
        self.add(comments=[replace(old, body=body, updated_at=self._revise(f"IC_{github_id}", old, body))])

    def edit_review(self, repo, pr, body):
        """Edits its first review, which REST does not let on."""
        old = self.reviews[repo, pr][0]
        self._revise(f"PRR_{old.github_id}", old, body)
        self.reviews[repo, pr][0] = replace(old, body=body)

    def delete(self, github_id):
        with self._lock:
            del self.comments[github_id]
            self._orders.clear()

    def rename(self, old, new):
        with self._lock:
            self._names[self._names.index(old)], self._moved[old.lower()] = new, new
            pulls = [replace(pull, repo=new) for pull in self.pulls.pop(old).values()]
            self.add(pulls, [replace(c, repo=new) for c in self.comments.values() if c.repo == old])

    def thread(self, repo, pr):
        return self._ordered(repo, "threads").get(pr, [])

    def _revise(self, node_id, old, body):
        self.texts[node_id] = [*(self.texts[node_id] or [(old.body, old.posted_at)]), (body, self._tick())]
        return self.now

    def _add_comment(self, comment):
        posted_at = comment.posted_at or self._tick()
        updated_at = (comment.updated_at or posted_at).replace(microsecond=0)
        github_id = comment.github_id or self._last_id + 1
        self._last_id = max(self._last_id, github_id)
        self._note(comment.repo, updated_at)
        stored = replace(comment, github_id=github_id, posted_at=posted_at, updated_at=updated_at)
        self.comments[github_id] = stored
        return stored

    def _note(self, repo, moment):
        self.now = max(self.now, moment)
        if repo not in self._names:
            self._names.append(repo)

    def _tick(self):
        self.now += timedelta(minutes=1)
        return self.now

    def _ordered(self, repo, order):
        if (repo, order) not in self._orders:
            found = sorted((c for c in self.comments.values() if c.repo == repo), key=attrgetter("github_id"))
            if order == "threads":
                self._orders[repo, order] = threads = defaultdict(list)
                for comment in found:
                    threads[comment.pr].append(comment)
            else:
                self._orders[repo, order] = sorted(found, key=attrgetter(order))
        return self._orders[repo, order]

    def answer(self, request):
        self.requests.append(request)
        time.sleep(self.latency)
        reply = self._route(request)
        if self.quota is None or request.path.endswith("/graphql"):
            return reply
        self.quota -= 1
        return replace(
            reply, headers={"X-RateLimit-Limit": 1000, "X-RateLimit-Remaining": self.quota} | reply.headers
        )

    def _route(self, request):
        if forced := self.faults.get(len(self.requests)) or self.before(request):
            return forced
        if "python-requests" in request.headers.get("User-Agent", "python-requests"):
            return refusal(403, "Please set a User-Agent header")
        if self.graphql and request.path == f"{self.prefix.removesuffix('/v3')}/graphql":
            return self._nodes(request)
        if request.path == f"{self.prefix}/user":
            return Reply(200, {"login": self.login}) if self.login else NO_PERMISSION
        found = re.fullmatch(rf"{self.prefix}/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", request.path)
        name, number, route = found.groups() if found else ("", None, "")
        with self._lock:
            if moved := self._moved.get((name or "").lower()):
                target = f"{self.url}/repositories/{self._names.index(moved) + 1}{route}"
                status = 301 if request.method == "GET" else 307
                return refusal(status, "Moved Permanently", Location=f"{target}?{urlencode(request.query)}")
            for repo_id, repo in enumerate(self._names, 1):
                if repo.lower() == (name or "").lower() or str(repo_id) == number:
                    serve = self._read if request.method == "GET" else self._write
                    return serve(request, repo, route) or NOT_FOUND
        return NOT_FOUND

    def _nodes(self, request):
        if "Authorization" not in request.headers:
            return refusal(401, "This endpoint requires you to be authenticated.")
        there = {f"IC_{github_id}" for github_id in self.comments}
        there |= {f"PRR_{review.github_id}" for reviews in self.reviews.values() for review in reviews}
        ids, nodes = request.body["variables"]["ids"], []
        for node_id in ids:
            edits = [
                {"editedAt": iso(at), "deletedAt": None, "diff": text} for text, at in self.texts[node_id]
            ]
            nodes.append({"userContentEdits": {"nodes": edits[::-1]}} if node_id in there else None)
        errors = [{"type": "NOT_FOUND", "message": "Could not resolve to a node"} for _ in set(ids) - there]
        return Reply(200, {"data": {"nodes": nodes}} | ({"errors": errors} if errors else {}))

    def _read_code(self, request, repo, route):
        releases = self.releases[repo][::-1]
        if route == "/releases":
            return self._page(request, repo, route, releases, release_json)
        if route == "/tags":
            return self._page(
                request, repo, route, releases, lambda r: {"name": r.tag, "commit": {"sha": r.commit}}
            )
        if found := re.fullmatch(r"/commits/(\w+)/statuses", route):
            return self._page(request, repo, route, self.statuses[found[1]][::-1], dict)
        if found := re.fullmatch(r"/issues/(\d+)/events", route):
            events = [
                {"event": "labeled", "label": {"name": name}, "created_at": at.isoformat()}
                for name, at in self.labels[int(found[1])].items()
            ]
            return self._page(request, repo, route, [{"event": "assigned"}, *events], dict)
        if route.startswith("/commits/"):
            parents = self.parents.get(route.removeprefix("/commits/"))
            return Reply(200, {"parents": [{"sha": sha} for sha in parents]}) if parents else NO_COMMIT
        return None

    def _read(self, request, repo, route):
        pulls, query = self.pulls[repo], request.query
        with_sha = request.headers.get("X-GitHub-Api-Version") != "2026-03-10"
        number = int(found[0]) if (found := re.search(r"\d+", route)) else None
        if not route:
            branch = next((pull.default_branch for pull in pulls.values() if pull.default_branch), "master")
            return Reply(
                200, {"id": self._names.index(repo) + 1, "full_name": repo, "default_branch": branch}
            )
        if route == "/pulls":
            order = attrgetter(f"{query.get('sort', 'created')}_at", "pr")
            rows = [p for p in pulls.values() if query.get("state") == "all" or p.state in ("open", None)]
            rows.sort(key=order, reverse=query.get("direction", "desc") == "desc")
            return self._page(request, repo, route, rows, lambda p: self._pull(p, with_sha), self.pulls_cap)
        if route == "/issues/comments":
            rows = self._ordered(repo, "updated_at" if query.get("sort") == "updated" else "github_id")
            find = bisect_left if self.inclusive_since else bisect_right
            since = datetime.fromisoformat(query.get("since", "1970-01-01T00:00:00Z"))
            places = range(find(rows, since, key=attrgetter("updated_at")), len(rows))
            places = places[::-1] if query.get("direction") == "desc" else places
            return self._page(request, repo, route, places, lambda at: self._json(rows[at]), self.cap)
        if number in pulls:
            if route == f"/issues/{number}/comments":
                return self._page(request, repo, route, self.thread(repo, number), self._json)
            if route == f"/pulls/{number}/reviews":
                return self._page(request, repo, route, self.reviews[repo, number], review_json)
            if route == f"/pulls/{number}":
                count = {"comments": len(self.thread(repo, number))}
                return Reply(200, self._pull(pulls[number], with_sha) | count)
        return self._read_code(request, repo, route)

    def _pull(self, pull, with_sha):
        return pull_json(pull, with_sha) | {"labels": [{"name": name} for name in self.labels[pull.pr]]}

    def _write(self, request, repo, route):
        if "Authorization" not in request.headers:
            return refusal(401, "Requires authentication")
        if route.startswith("/statuses/"):
            if len(request.body["description"]) > 140 or max(request.body["description"]) > "\uffff":
                return refusal(422, "Validation Failed")
            self.statuses[route.removeprefix("/statuses/")].append(request.body)
            return Reply(201, request.body)
        number, body = int(re.search(r"\d+", route)[0]), (request.body or {}).get("body", "")
        if number in self.locked:
            return refusal(403, "Unable to create comment because issue is locked.")
        if len(body) > 65_536:
            return refusal(422, "Validation Failed")
        if request.method == "POST" and number in self.pulls[repo]:
            [posted] = self.add(comments=[Comment(repo=repo, pr=number, body=body, author=self.login or BOT)])
            self.lost_posts -= 1
            return BAD_GATEWAY if self.lost_posts >= 0 else Reply(201, self._json(posted))
        if request.method == "PATCH" and number in self.comments:
            self.edit(number, body)
            return Reply(200, self._json(self.comments[number]))
        if request.method == "DELETE" and number in self.comments:
            self.delete(number)
            return Reply(204, b"")
        return None

    def _page(self, request, repo, route, rows, to_json, cap=10**9):
        query = request.query
        size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
        start = int(query["after"][1:]) if "after" in query else (page - 1) * size
        if start + size > cap and self.cap_ending == "422":
            return refusal(422, "In order to keep the API fast for everyone, pagination is limited.")
        links = {"prev": {"page": page - 1}} if page > 1 else {}
        if start + size < (min(len(rows), cap) if self.cap_ending == "no next" else len(rows)):
            paged = {"next": {"page": page + 1}, "last": {"page": (len(rows) - 1) // size + 1}}
            links |= {"next": {"after": f"c{start + size}"}} if self.cursor_links else paged
        base = f"{self.link_origin or self.url}/repositories/{self._names.index(repo) + 1}{route}"
        link = ", ".join(f'<{base}?{urlencode(query | more)}>; rel="{rel}"' for rel, more in links.items())
        return Reply(
            200, list(map(to_json, rows[start : min(start + size, cap)])), {"Link": link} if link else {}
        )

    def _json(self, comment):
        body = comment.body.replace("\n", "\r\n") if self.crlf else comment.body
        return comment_json(comment, comment.pr in self.pulls[comment.repo]) | {"body": body}


class _Server(ThreadingHTTPServer):
    block_on_close = False

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill their clients
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query, body = dict(parse_qsl(parts.query)), json.loads(sent) if sent else None
        reply = self.server.hub.answer(Request(self.command, parts.path, query, self.headers, body))
        if reply is HANG_UP:
            self.close_connection = True
            return
        data = reply.data if isinstance(reply.data, bytes) else json.dumps(reply.data).encode()
        etag = f'W/"{zlib.crc32(data):x}"'
        unchanged = reply.status == 200 and self.headers.get("If-None-Match") == etag
        data = b"" if unchanged else data
        self.send_response(304 if unchanged else reply.status)
        usual = {"Content-Type": "application/json; charset=utf-8", "Content-Length": len(data), "ETag": etag}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
