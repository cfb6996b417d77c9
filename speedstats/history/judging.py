"""Judge every run by the replay, going on from a checkpoint where the history up to it is the same."""

import numpy as np
import polars as pl

from speedstats.history.checkpoint import Checkpoint, digest_of, packed, unpacked
from speedstats.history.frames import Against, Verdict
from speedstats.history.scores import value_of
from speedstats.history.timeline import Timeline, parts_of
from speedstats.stats import rules
from speedstats.stats.arrays import Floats
from speedstats.stats.baselines import Level
from speedstats.stats.replay import Replay
from speedstats.stats.trials import FINDINGS

_LATELY = 40  # events after the checkpoint, since an edit or a late run mostly falls among the latest
_VERDICTS = {
    rules.UNCHANGED: Verdict.UNCHANGED, rules.REGRESSED: Verdict.REGRESSED, rules.IMPROVED: Verdict.IMPROVED,
    rules.SUSPECT: Verdict.SUSPECT, rules.ENVIRONMENT: Verdict.ENVIRONMENT,
}  # fmt: skip
_AGAINST = {
    Level.CURRENT: Against.MAIN_LINE, Level.EARLIER: Against.EARLIER_LEVEL, Level.LATER: Against.LATER_LEVEL,
    Level.BASE: Against.BASE,
}  # fmt: skip


def judge(timeline: Timeline, saved: bytes = b"") -> tuple[Floats, Replay, bytes]:
    """The FINDINGS of each of `timeline.scores`, the state at the end, and a checkpoint to go on from."""
    findings = np.full((len(FINDINGS), len(timeline.scores)), np.nan)
    start = unpacked(saved, timeline) or Checkpoint(0, "", Replay(), findings[:, :0])
    replay, shared = start.replay, min(findings.shape[1], start.findings.shape[1])
    findings[:, :shared] = start.findings[:, :shared]
    if (stop := len(timeline.events) - _LATELY) < start.events + _LATELY:
        stop = start.events
    else:
        _play(replay, timeline, timeline.events[start.events : stop], findings)
        saved = packed(Checkpoint(stop, digest_of(timeline, stop), replay, findings))
    _play(replay, timeline, timeline.events[stop:], findings)
    return findings, replay, saved


def _play(replay: Replay, timeline: Timeline, events: pl.DataFrame, findings: Floats) -> None:
    runs, starts = timeline.runs(parts_of(events)), timeline.parts["start"].to_numpy()
    for patch, branch, step, at, parts, earlier in events.iter_rows():
        own = [runs[part] for part in parts]
        if step is None:
            for run, found in zip(own, replay.post(patch, branch, own), strict=True):
                findings[:, starts[run.key] : starts[run.key] + len(run.slots)] = found
        else:
            replay.merge(patch, branch, step, at, own, [runs[part] for part in earlier])


def verdicts_of(timeline: Timeline, findings: Floats, merges: pl.DataFrame) -> pl.DataFrame:
    """A row for each of `timeline.scores`: its verdict, and the baseline that it rests on."""
    found = pl.DataFrame(dict(zip(FINDINGS, findings, strict=True)), nan_to_null=True)
    whole = pl.col("code", "against", "points", "newest").cast(pl.Int64)
    of_main_line = pl.col("against") != int(Level.BASE)
    return (
        found.with_columns(whole, *timeline.scores.select("position", "worse"))
        .with_columns(pl.when(of_main_line).then(pl.col("points", "newest")))
        .join(
            merges.select(newest="step", baseline_patch="patch"),
            on="newest",
            how="left",
            maintain_order="left",
        )
        .select(
            "position",
            "baseline_patch",
            verdict=pl.col("code").replace_strict(
                _VERDICTS, default=Verdict.NO_BASELINE, return_dtype=pl.Enum(Verdict)
            ),
            against=pl.col("against").replace_strict({int(k): v for k, v in _AGAINST.items()}, default=None),
            baseline=value_of(pl.col("level") + pl.col("machine")),
            machine_pct=100 * ((pl.col("worse") * pl.col("machine")).exp() - 1),
            noise_pct=100 * pl.col("noise"),
            reference_baseline=value_of(pl.col("rival")),
            baseline_runs="points",
        )
    )


def sensitivity(timeline: Timeline, replay: Replay) -> pl.DataFrame:
    """A row for each benchmark whose noise is learned, from the job that has run it most."""
    parts = timeline.parts.filter(pl.col("branch") == "", ~pl.col("only_changes"))
    latest = parts.group_by("job", maintain_order=True).agg(pl.last("part", "start", "stop"), pl.len())
    frames = [
        pl.DataFrame(schema={"benchmark": pl.String, "one_run_pct": pl.Float64, "two_runs_pct": pl.Float64})
    ]
    runs = timeline.runs(latest["part"])
    for _, part, start, stop, _ in latest.sort("len", descending=True, maintain_order=True).iter_rows():
        sizes = 100 * np.expm1(replay.detectable(runs[part]))
        frames.append(
            pl.DataFrame(
                dict(zip(frames[0].columns, [timeline.scores["benchmark"][start:stop], *sizes], strict=True))
            )
        )
    return pl.concat(frames).drop_nans().unique("benchmark", keep="first")
