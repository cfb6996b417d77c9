"""One comment that covers every job of a matrix. Each job replaces its own section, and keeps the others'."""

import re
from collections.abc import Sequence

from ingest.github.client import GitHub
from ingest.github.posting import update_report
from ingest.model import REPORT_MARKER
from speedstats.gate.joint_status import ROUNDS, JobResult, all_results, joint_status
from speedstats.gate.trigger import Trigger
from speedstats.outputs.markdown import markdown_link, to_markdown
from speedstats.outputs.report import MAX_LENGTH

_SECTION = re.compile(r"(<!-- job [^>\n]+ -->)\n(.*?)\n<!-- end of job -->", re.DOTALL)


def post_section(hub: GitHub, trigger: Trigger, pr: int, own: JobResult, report: str) -> None:
    """GitHub cannot make an edit conditional, so this reads the comment back until it needs no change."""

    def rewrite(present: str) -> str:
        sections = dict(_SECTION.findall(present.replace("\r\n", "\n")))
        sections[_opening(own, trigger.commit)] = report.removeprefix(REPORT_MARKER).strip()
        return joint_comment(all_results(hub, trigger, own), sections, trigger.commit)

    for _ in range(ROUNDS):
        if update_report(hub, trigger.repo, pr, rewrite) == "unchanged":
            return


def joint_comment(results: Sequence[JobResult], sections: dict[str, str], commit: str) -> str:
    """Joins the sections. A job whose own is not there, or does not fit, gets its summary and a link."""
    is_matrix = len(results) > 1 or results[0].expected > 1
    top = f"{REPORT_MARKER}\n**{to_markdown(joint_status(results)[1])}**" if is_matrix else REPORT_MARKER
    headings = {each: f"### {to_markdown(each.name)}\n\n" if is_matrix else "" for each in results}
    bodies = {
        each: f"{to_markdown(each.summary)}. {markdown_link('See the job', each.url)}." for each in results
    }

    def joined(bodies: dict[JobResult, str]) -> str:
        return "\n\n".join([top, *(headings[each] + bodies[each] for each in results)]) + "\n"

    for result in results:  # the worst get their room first
        opening = _opening(result, commit)
        report = sections.get(opening, "")
        without_details = report.partition("\n\n<details>")[0]
        for text in filter(None, (report, without_details)):
            fuller = bodies | {result: f"{opening}\n{text}\n<!-- end of job -->"}
            if len(joined(fuller).encode()) <= MAX_LENGTH:
                bodies = fuller
                break
    return joined(bodies)


def _opening(result: JobResult, commit: str) -> str:
    """Marks a section, so that one of an earlier push or attempt is never taken for the present one."""
    return f"<!-- job {result.job} {commit} {result.state} -->"
