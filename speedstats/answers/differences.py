"""How two runs differ, in words."""

from ingest.text import counted
from speedstats.answers.names import name_of, named, runner_name
from speedstats.answers.quantities import agreeing, moved
from speedstats.answers.two_runs import Difference, Outcome
from speedstats.history.frames import History


def tell_difference(history: History, found: Difference) -> str:
    rows, theirs = found.rows, found.other
    largest = rows.sort(rows["change_pct"].abs(), descending=True, nulls_last=True).row(0, named=True)
    how = "the same" if largest["value"] == largest["baseline"] else moved(largest)
    said = [
        f"Run {largest['run']} against run {theirs['run']} of {named(theirs['patch'])}.",
        f"The largest difference is {name_of(history, largest['benchmark'])}, which is {how}.",
    ]
    tested = len(rows) - len(rows.filter(outcome=Outcome.UNTESTED))
    if tested:
        beyond = tested - len(rows.filter(outcome=Outcome.WITHIN_NOISE))
        verb = "differ" if beyond > 1 else "differs"
        said.append(f"{beyond or 'None'} of {counted(tested, 'benchmark')} {verb} by more than noise.")
    if largest["runner"] != largest["other_runner"]:
        runners = f"{runner_name(largest['runner'])} and {runner_name(largest['other_runner'])}"
        said.append(f"They ran on different machines ({runners}), so this says little about the code.")
    elif untested := len(rows) - tested:
        said.append(
            f"{agreeing(untested, 'benchmark')} untested, as there is too little history to know the noise."
        )
    if found.unshared:
        said.append(f"{agreeing(found.unshared, 'benchmark')} in only one of the two runs.")
    return " ".join(said)
