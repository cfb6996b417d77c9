"""What is wrong with the benchmarks themselves, in words."""

from ingest.text import counted
from speedstats.answers.health import Gate, Problem, Trouble
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import History, Row
from speedstats.words.names import describe_families
from speedstats.words.quantities import day, figure_of, ratio

_OF_RUNS = {Trouble.EMPTY_RUNS: "are empty", Trouble.UNREAD_LINES: "have lines that could not be read"}


def tell_problem(history: History, problem: Problem) -> str:
    facts = problem.facts
    match problem.trouble:
        case Trouble.OUTAGE:
            names, runs = describe_families(history, facts["families"]), counted(facts["runs"], "run")
            start = f"{facts['since_patch']} ({day(facts['since'])})"
            if problem.is_current:
                return f"Missing since {start}, for {runs}: {names}."
            end = f"run {facts['until_run']} of {facts['until_patch']}"
            return f"Missing for {runs}, from {start} until {end}: {names}."
        case Trouble.RED_GATE:
            return (
                f"The {facts['gate'].lower()} gate of {facts['benchmark']} is red in {facts['failed']} of "
                f"its last {facts['checked']} runs, so it tells nobody anything. "
                f"Suggested limit: {suggested_limit(facts)}."
            )
        case Trouble.NEW_RUNNER:
            return (
                f"Another runner, {facts['runner'] or NO_RUNNER}, first appears in run {facts['run']} of "
                f"{facts['patch']}. It has a baseline of its own; if it is the same machine, give it an "
                "alias in the settings."
            )
        case Trouble.EMPTY_RUNS | Trouble.UNREAD_LINES:
            return (
                f"{facts['count']} of the last {facts['among']} runs {_OF_RUNS[problem.trouble]}, "
                f"most recently run {facts['run']} of {facts['patch']}."
            )


def suggested_limit(gate: Row) -> str:
    """For a row of `gate_table`, with its benchmark's unit."""
    if gate["limit"] is None:
        return "too few runs"
    is_ceiling = (gate["limit"] > gate["usual"]) != bool(gate["gate"] == Gate.TIME and gate["rate"])
    return f"at {'most' if is_ceiling else 'least'} {gate_figure(gate, 'limit')}"


def gate_figure(gate: Row, column: str) -> str:
    return figure_of(gate, column) if gate["gate"] == Gate.TIME else ratio(gate[column])
