"""Reads what one call of a benchmark command wrote, with no database."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ingest.errors import SpeedstatsError
from ingest.files.contents import not_understood, read_contents
from ingest.formats.parsing import Parser
from ingest.model import Measurement, Run
from ingest.settings import Settings


def read_figures(data: bytes, settings: Settings | None = None) -> Run:
    """Reads a result file or a command's output, in any format, as one run with at least one figure.

    Different benchmarks get different names. One that was measured several times has a measurement for each.
    """
    parser = Parser(settings or Settings())
    contents = read_contents(io.BytesIO(data), parser.is_bot)
    if contents.error:
        raise SpeedstatsError(contents.error)
    texts = [each.content for each in contents.results] + [each.body.encode() for each in contents.comments]
    runs = [run for text in texts for run in parser.runs_of_file(text, None)]
    if len(commits := {run.commit.sha for run in runs if run.commit}) > 1:
        raise SpeedstatsError(f"it is a history of {len(commits):,} commits, not the results of one run.")
    warnings = tuple(warning for run in runs for warning in run.warnings)
    failed, guessed = any(run.failed for run in runs), any(run.guessed for run in runs)
    if measurements := tuple(_named_apart(runs)):
        return Run(measurements=measurements, warnings=warnings, failed=failed, guessed=guessed)
    if warnings:
        raise SpeedstatsError(f"it holds no figures: {warnings[0].reason}: {warnings[0].line}.")
    raise not_understood(texts[0].decode()) if contents.pasted else SpeedstatsError("it holds no figures.")


def _named_apart(runs: Sequence[Run]) -> Iterator[Measurement]:
    """Adds the section, suite or runner to a name wherever two benchmarks would otherwise share it."""
    with_origins = [
        (each, (each.benchmark.section, run.suite, run.runner)) for run in runs for each in run.measurements
    ]
    origins_by_name = defaultdict(set)
    for measurement, origin in with_origins:
        origins_by_name[measurement.benchmark.name].add(origin)
    for measurement, origin in with_origins:
        benchmark = measurement.benchmark
        others = origins_by_name[benchmark.name]
        differing = [part for i, part in enumerate(origin) if part and any(o[i] != part for o in others)]
        if differing:
            renamed = replace(benchmark, details=(*benchmark.details, *differing))
            yield measurement._replace(benchmark=renamed)
        else:
            yield measurement
