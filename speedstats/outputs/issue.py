"""A finding as an issue that is ready to file: what happened, the figures, and where to look."""

from ingest.settings import Settings
from ingest.text import printable
from speedstats.answers import headings
from speedstats.answers.escaping import markdown_link
from speedstats.answers.facts import require_patch
from speedstats.answers.findings import culprit, details, gist, issue_title, kind_of, tell_noise, tell_note
from speedstats.answers.inbox import Finding
from speedstats.answers.moves import Topic, moves
from speedstats.history.frames import History
from speedstats.outputs import markdown as md


def render_issue(history: History, finding: Finding, settings: Settings | None) -> tuple[str, str]:
    """Its title, as plain text, and its body."""
    links = md.github_links(history)
    rows = moves(history).filter(patch=finding.patch, topic=finding.kind, kind=finding.way)
    said = tell_noise(history, finding) + details(history, finding)
    if finding.note.saved_at:
        said.append(f"{tell_note(finding.note, finding.reopened)} {finding.note.note}")
    places = {
        headings.CHARTS: page_of(history, finding, settings),
        headings.THE_RUN: _run_url(history, finding),
    }
    return printable(issue_title(history, finding)), md.document(
        f"**{kind_of(finding)}:** {md.text(culprit(finding), links=links)}",
        md.text(gist(history, finding)),
        md.caveats(history),
        md.steps_table(history, rows),
        md.bullets(said, links),
        " · ".join(markdown_link(words, url) for words, url in places.items() if url),
    )


def page_of(history: History, finding: Finding, settings: Settings | None) -> str | None:
    """The dashboard's page that has its evidence."""
    if finding.blames:
        return md.patch_page(settings, history.repo, finding.patch)
    family = history.benchmarks.filter(benchmark=finding.benchmark)["family"][0]
    return md.dashboard_page(settings, history.repo, "benchmark", benchmark=family)


def link_of(history: History, finding: Finding, settings: Settings | None) -> str | None:
    """That page, or else the culprit on GitHub."""
    on_github = None if finding.kind == Topic.DRIFT else require_patch(history, finding.patch)["url"]
    return page_of(history, finding, settings) or on_github


def _run_url(history: History, finding: Finding) -> str | None:
    rows = history.measurements.filter("deciding", patch=finding.patch, benchmark=finding.benchmark)
    urls = history.runs.join(rows, on="run_id", how="semi", maintain_order="left")["url"].drop_nulls()
    return urls[-1] if finding.blames and len(urls) else None
