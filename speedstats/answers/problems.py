"""What is wrong with the benchmarks themselves, in words."""

import math

import polars as pl

from ingest.text import counted
from speedstats.answers.health import Gate, Problem, Trouble
from speedstats.answers.names import describe_families, name_of, named
from speedstats.answers.quantities import day, figure_of, ratio
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import History, Row

_OF_RUNS = {
    Trouble.EMPTY_RUNS: ("is empty", "are empty"),
    Trouble.UNREAD_LINES: ("has lines that could not be read", "have lines that could not be read"),
}


def tell_problem(history: History, problem: Problem) -> str:
    facts = problem.facts
    match problem.trouble:
        case Trouble.OUTAGE | Trouble.RETIRED:
            names, runs = describe_families(history, facts["families"]), counted(facts["runs"], "run")
            start = named(facts["since_patch"]) + (f" ({day(facts['since'])})" if facts["since"] else "")
            if problem.trouble == Trouble.RETIRED:
                return f"No longer run since {start}: {names}."
            if problem.is_current:
                return f"Missing since {start}, for {runs}: {names}."
            return f"Missing for {runs}, from {start} until {named(facts['until_patch'])}: {names}."
        case Trouble.FLAKY:
            names = describe_families(history, facts["families"])
            return f"Missing on and off, from {facts['count']} of the last {facts['among']} runs: {names}."
        case Trouble.RED_GATE:
            return (
                f"The {facts['gate'].lower()} gate of {name_of(history, facts['benchmark'])} tells nobody "
                f"anything: it was red in {facts['failed']} of its last {facts['checked']} runs. "
                f"Suggested limit: {suggested_limit(facts)}."
            )
        case Trouble.NEW_RUNNER:
            return (
                f"A new runner first ran on {named(facts['patch'])}: {facts['runner'] or NO_RUNNER}. It has "
                "a baseline of its own. If it is a known machine, give it an alias in the settings."
            )
        case Trouble.EMPTY_RUNS | Trouble.UNREAD_LINES:
            what = _OF_RUNS[problem.trouble][facts["count"] > 1]
            return (
                f"{facts['count']} of the last {facts['among']} runs {what}, "
                f"most recently run {facts['run']} of {named(facts['patch'])}."
            )


def tell_detectable(noise: pl.DataFrame) -> str:
    """What the noise of a typical benchmark lets runs confirm, from the rows of `noise_table`."""
    is_time = pl.col("metric") == "time"  # counts that never vary would flatter the times beside them
    noise = noise.filter(is_time | ~is_time.any())
    one, two = noise.select(pl.col("one_run_pct", "two_runs_pct").median()).row(0)
    if two is None:
        return "There are too few runs to say how small a slowdown can be detected."
    twice = f"In a typical benchmark, two runs can confirm a slowdown of about {_rough(two)}"
    if one is None or math.isinf(one):
        return f"{twice}. One run cannot."
    return f"{twice}. One run needs about {_rough(one)}, in several benchmarks at once."


def _rough(pct: float) -> str:
    return f"{pct:.{int(pct < 10)}f}%"


def suggested_limit(gate: Row) -> str:
    """For a row of `gate_table`, with its benchmark's unit."""
    if gate["limit"] is None:
        return "too few runs"
    is_ceiling = (gate["limit"] > gate["usual"]) != bool(gate["gate"] == Gate.TIME and gate["rate"])
    return f"at {'most' if is_ceiling else 'least'} {gate_figure(gate, 'limit')}"


def gate_figure(gate: Row, column: str) -> str:
    return figure_of(gate, column) if gate["gate"] == Gate.TIME else ratio(gate[column])
