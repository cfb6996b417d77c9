"""One comment that covers every job of a matrix. Each job replaces its own section, and keeps the others'."""

import re
from collections.abc import Sequence

from ingest.github.client import GitHub
from ingest.github.posting import update_report
from ingest.model import REPORT_MARKER
from speedstats.answers.escaping import markdown_link, to_markdown
from speedstats.gate.joint_status import ROUNDS, JobResult, all_results, joint_status
from speedstats.gate.trigger import Trigger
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
    """A job whose section is not there yet, was overwritten or does not fit, has its summary and a link."""
    is_matrix = len(results) > 1 or results[0].expected > 1
    blocks = [f"**{to_markdown(joint_status(results)[1])}**"] if is_matrix else []
    for result in results:
        heading = f"### {to_markdown(result.name)}\n\n" if is_matrix else ""
        blocks.append(f"{heading}{to_markdown(result.summary)}. {markdown_link('See the job', result.url)}.")

    room = MAX_LENGTH - len("\n\n".join([REPORT_MARKER, *blocks]).encode())
    for place, result in enumerate(results, start=int(is_matrix)):  # the worst get their room first
        opening = _opening(result, commit)
        heading = blocks[place].rpartition("\n")[0] + "\n" if is_matrix else ""
        whole = sections.get(opening, "")
        for text in filter(None, (whole, whole.partition("\n\n<details>")[0])):
            block = f"{heading}{opening}\n{text}\n<!-- end of job -->"
            if len(block.encode()) <= room:
                blocks[place], room = block, room - len(block.encode())
                break
    return "\n\n".join([REPORT_MARKER, *blocks]) + "\n"


def _opening(result: JobResult, commit: str) -> str:
    """Marks a section, so that one of an earlier push or attempt is never taken for the present one."""
    return f"<!-- job {result.job} {commit} {result.state} -->"
