"""What a parser makes of a comment, whatever its format."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

USUAL_WORLD_SIZE = 2


@dataclass(frozen=True)
class Benchmark:
    """A model with its parameters. `details` holds those that have no field of their own."""

    model: str
    mode: str = "single"
    batch_size: int | None = None
    world_size: int | None = None
    num_workers: int | None = None
    details: tuple[str, ...] = ()
    inferred: bool = False  # DDP by its place in the comment, not by a label

    @cached_property
    def name(self) -> str:
        return self._described("DDP (inferred)" if self.inferred else "DDP", self._world + self.details)

    @cached_property
    def family(self) -> str:
        """The name to a reader, for whom inferred DDP and the usual world size are both just DDP."""
        return self._described("DDP", (self.qualifiers,) if self.qualifiers else ())

    @cached_property
    def qualifiers(self) -> str | None:
        usual = self.mode == "ddp" and self.world_size == USUAL_WORLD_SIZE
        return ", ".join(self.details if usual else self._world + self.details) or None

    @property
    def _world(self) -> tuple[str, ...]:
        return () if self.world_size is None else (f"world size {self.world_size}",)

    def _described(self, ddp: str, rest: tuple[str, ...]) -> str:
        parts = [self.model]
        if self.mode == "ddp":
            parts.append(ddp)
        if self.batch_size is not None:
            parts.append(f"batch {self.batch_size}")
        if self.num_workers is not None:
            parts.append(f"{self.num_workers} worker{'' if self.num_workers == 1 else 's'}")
        return ", ".join([*parts, *rest])


class Comparison(NamedTuple):
    """One benchmark in one run. A tuple, because a history makes millions."""

    benchmark: Benchmark
    subject_ms: float
    reference_ms: float | None = None
    iterations: int | None = None
    printed_speed: float | None = None
    time_gate: str | None = None
    speed_gate: str | None = None


@dataclass(frozen=True)
class Remark:
    """Why a line of a comment gave no figure, or less than it should."""

    line_number: int
    line: str
    reason: str
    family: str | None = None


@dataclass(frozen=True)
class Run:
    """One comment's figures. `warnings` are stored; `skipped` lines held nothing to lose."""

    comparisons: tuple[Comparison, ...] = ()
    runner: str | None = None
    subject: str | None = None
    reference: str | None = None
    warnings: tuple[Remark, ...] = ()
    skipped: tuple[Remark, ...] = ()
    edited_in_place: bool = False


@dataclass(frozen=True)
class Notice:
    """The bot's word that a CI job failed."""

    job: str


def is_time(ms: float) -> bool:
    """False for zero, NaN and infinity, and for sizes whose ratios would overflow."""
    return 1e-15 < ms < 1e15
