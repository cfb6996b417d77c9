"""How two runs differ, in words."""

from ingest.text import counted
from speedstats.answers.selection import NO_RUNNER
from speedstats.answers.two_runs import Difference
from speedstats.words.quantities import signed


def tell_difference(found: Difference) -> str:
    ours, theirs, changes = found.rows.row(0, named=True), found.other, found.rows["change_pct"].sort()
    text = (
        f"Run {ours['run']} against run {theirs['run']} of {theirs['patch']}: "
        f"from {signed(changes[0])} to {signed(changes[-1])} in {counted(len(changes), 'benchmark')}"
    )
    if ours["runner"] != theirs["runner"]:
        runners = " and ".join(row["runner"] or NO_RUNNER for row in (ours, theirs))
        return f"{text}. They ran on different machines ({runners}), so this says little about the code."
    if found.beyond_noise is None:
        return f"{text}."
    return f"{text}; {found.beyond_noise} beyond the noise of two runs."
