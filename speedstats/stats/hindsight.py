"""Find the changes of the main line, in all its jobs together, and the merge that brought each.

The busiest job comes first. Each is asked about the changes that are known, and about the merges that its
verdicts convicted. Then it is scanned for more, the strongest first, and each is taken out once it is found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from speedstats.stats import tuning
from speedstats.stats.arrays import Floats, Ints, Mask
from speedstats.stats.courses import LASTING, NEARBY, Course, Move, Residue
from speedstats.stats.shifts import Shift, weigh

_UNMEASURED_ODDS = 0.25  # CI is mostly skipped for a patch that touches no code
_MOST_DISSENT = 12.0  # log odds: one job cannot rule a merge out by more
_PLAUSIBLE = 0.02
_TRIES = 4  # at one place, so that the search always ends
_REMNANT = 0.4  # of the size of a step beside it
BUSIER = 1.5  # times as many points
_UNKNOWN_ODDS = 0.05  # of a cause that is no known merge, where a base can clear them all


@dataclass(frozen=True)
class Hint:
    """That these benchmarks may have moved this way with this merge."""

    merge: int
    twins: Ints
    sign: float
    convicted: bool  # or else only suspected
    size: float | None  # against its base, which measures it better than the main line can


@dataclass(eq=False)
class Change:
    shifts: list[Shift]
    named: dict[int, Mask]  # for each course that shows it, the benchmarks that do
    twins: Ints
    measured: Mask  # of every merge, whether it has a run
    denied: bool = False  # a job that measured them far more often then saw nothing
    merge: int = field(init=False)

    def __post_init__(self) -> None:
        merges, scores, _ = self.scores()
        self.merge = int(merges[len(merges) - 1 - scores[::-1].argmax()])

    def absorb(self, other: "Change") -> None:
        self.shifts += other.shifts
        self.named |= {index: named | self.named.get(index, False) for index, named in other.named.items()}
        self.twins = np.union1d(self.twins, other.twins)
        self.__post_init__()

    @property
    def size(self) -> float:
        return self.shifts[0].size

    @property
    def sign(self) -> float:
        return float(np.sign(self.size))

    def scores(self) -> tuple[Ints, Floats, Floats]:
        """The merges in reach, the log likelihood of each, and the part of that which is the main line's."""
        merges = self.shifts[0].merges
        total, by_points = np.log(_UNMEASURED_ODDS) * ~self.measured[merges], np.zeros(len(merges))
        for shift in self.shifts:
            dissent = -_MOST_DISSENT * (1 + (len(self.shifts) == 1))
            by_points += np.interp(
                merges, shift.merges, np.maximum(shift.by_points, dissent), dissent, dissent
            )
            total += np.interp(merges, shift.merges, shift.by_branches) + np.interp(
                merges, shift.merges, shift.by_own, 0, 0
            )
        return merges, total + by_points, by_points

    def support(self) -> float:
        """The log odds that the culprit's own runs add."""
        return float(sum(np.interp(self.merge, shift.merges, shift.by_own, 0, 0) for shift in self.shifts))

    def suspects(self) -> dict[int, float]:
        """Each merge that may have brought it, with its chance, the likeliest first."""
        merges, scores, by_points = self.scores()
        chances = np.exp(scores - scores.max())
        unknown = _UNKNOWN_ODDS * np.exp(by_points - scores.max()).sum() * self.shifts[0].paired
        chances /= chances.sum() + unknown
        # Merges that the main line cannot tell from the likeliest always stay, however unlikely.
        keep = (chances > _PLAUSIBLE * chances.sum()) | np.isclose(
            by_points, by_points[chances.argmax()], atol=1e-9
        )
        return {int(merges[i]): float(chances[i]) for i in np.lexsort((-merges, -chances)) if keep[i]}


def find_changes(
    residues: Sequence[Residue], convicted: Sequence[Sequence[Hint]], measured: Mask
) -> list[Change]:
    """`convicted` has the hints of each course. Each of `residues` is left with its steps taken out."""
    changes: list[Change] = []
    for index, hints in enumerate(convicted):
        search = _Search(index, residues[index], residues[:index], changes, measured)
        search.follow(hints)
        search.scan()
        search.refit()
    return sorted(changes, key=lambda change: change.merge)


@dataclass
class _Search:
    index: int
    residue: Residue
    busier: Sequence[Residue]
    changes: list[Change]
    measured: Mask
    taken: list[tuple[Change, int, Floats]] = field(default_factory=list)  # each step's row and sizes

    def follow(self, convicted: Sequence[Hint]) -> None:
        """Try the known changes and the convictions in order, each up to the next one of its benchmarks."""
        course = self.residue.course
        known = {(change.merge, change.sign) for change in self.changes}
        hints: list[Change | Hint] = [
            *self.changes,
            *(hint for hint in convicted if (hint.merge, hint.sign) not in known),
        ]
        hints.sort(key=lambda hint: hint.merge)
        rows = course.points.merges.searchsorted([hint.merge for hint in hints]).tolist()
        groups = [np.isin(course.twins, hint.twins) for hint in hints]
        for place, (hint, row, group) in enumerate(zip(hints, rows, groups, strict=True)):
            later = (rows[k] for k in range(place, len(hints)) if rows[k] > row and (groups[k] & group).any())
            counts = NEARBY, min(next(later, row + NEARBY) - row, NEARBY)
            if isinstance(hint, Hint):
                if group.any() and LASTING <= row <= len(course.points.merges) - LASTING:
                    self._try(row, counts, hint)
            elif group.any() and 0 < row < len(course.points.merges):
                move, part = self._fit(row, counts, group)
                self.residue.take(row, move.sizes * group)
                if (
                    part
                    and part.size / hint.size > _REMNANT
                    and part.shifts[0].strength > tuning.ON_THE_LINE_HINTED
                ):
                    hint.absorb(part)

    def scan(self) -> None:
        count = len(self.residue.found)
        evidence, widths = self.residue.scan(0, count)
        tries = np.zeros(count, dtype=np.int64)
        while evidence[row := int(evidence.argmax())] > tuning.WORTH_A_TEST:
            tries[near := slice(max(row - 1, 0), row + 2)] += 1
            evidence[near] = -np.inf
            if (found := self._try(row, (int(widths[row]),) * 2)) is not None:
                near = slice(max(found - NEARBY, 0), min(found + NEARBY, count))
                evidence[near], widths[near] = self.residue.scan(near.start, near.stop)
                evidence[tries >= _TRIES] = -np.inf

    def refit(self) -> None:
        """Fit each change of this course alone again where another is near, now that the others are out."""
        own = [change for change in self.changes if change.named.keys() == {self.index}]
        merges = np.array([change.merge for change in own])
        crowded = [change for change in own if (np.abs(merges - change.merge) <= NEARBY).sum() > 1]
        for change in crowded if not self.residue.course.paired else ():
            self.changes.remove(change)
            for _, row, sizes in (step for step in self.taken if step[0] is change):
                self.residue.take(row, -sizes)
            row = int(self.residue.course.points.merges.searchsorted(change.merge))
            self._try(row, (NEARBY, NEARBY), Hint(change.merge, change.twins, change.sign, False, None))
        if crowded:
            self.scan()

    def _fit(
        self, row: int, counts: tuple[int, int], members: Mask | None, size: float | None = None
    ) -> tuple[Move, Change | None]:
        residue = self.residue
        move = residue.move(max(row - counts[0], 0), row, row + counts[1], members)
        if size and move.members.any():
            move = replace(
                move, sizes=move.sizes + move.members * (size - move.sizes[move.members].mean()), size=size
            )
        shift = weigh(residue, move, row, counts) if move.members.any() else None
        if shift is None or not (named := _named(move, shift, residue.least)).any():
            return move, None
        return move, Change([shift], {self.index: named}, residue.course.twins[named], self.measured)

    def _try(self, row: int, counts: tuple[int, int], hint: Hint | None = None) -> int | None:
        """Test a step near `row`. If it is real, take it out, and give the row that it comes before."""
        merges = self.residue.course.points.merges
        given = (
            (np.isin(self.residue.course.twins, hint.twins), hint.size)
            if hint and hint.size
            else (None, None)
        )
        move, change = self._fit(row, counts, *given)
        placed = int(merges.searchsorted((self._host(change, hint)[0] or change).merge)) if change else row
        if placed != row and LASTING <= placed <= len(merges) - LASTING:
            row, (move, change) = placed, self._fit(placed, counts, *given)
        if change is None:
            return None
        host, bonus = self._host(change, hint)
        change.denied = any(self._denies(other.course, change) for other in self.busier)
        # Machines come in streaks, so a move of everything is not made real by a change beside it.
        if not _is_real(
            change, move, bonus * (not move.wide or self.index not in (host or change).named), hint
        ):
            return None
        sizes = move.sizes * (change.named[self.index] | move.members)
        self.residue.take(row, sizes)
        self.taken.append((host or change, row, sizes))
        if host:
            host.absorb(change)
        elif hint or not any(self._is_remnant(change, known) for known in self.changes):
            self.changes.append(change)
        return row

    def _is_remnant(self, new: Change, known: Change) -> bool:
        """Whether it only corrects the size of a far larger step beside it."""
        beside = self.index in known.named and abs(new.merge - known.merge) < LASTING
        return (
            beside and abs(new.size / known.size) < _REMNANT and np.isin(new.twins, known.twins).mean() > 0.5
        )

    def _denies(self, other: Course, change: Change) -> bool:
        reach = change.shifts[0].merges

        def counts(course: Course) -> Ints:
            seen = np.isfinite(course.points.scores[:, np.isin(course.twins, change.twins)]).any(axis=1)
            return np.diff(
                course.points.merges[seen].searchsorted([reach[0] - 1, change.merge, reach[-1] + 1])
            )

        return bool((counts(other) > BUSIER * counts(self.residue.course)).all())

    def _host(self, new: Change, hint: Hint | None) -> tuple[Change | None, float]:
        """The known change that this is most likely a part of, and the log odds that it gains by that."""
        shift, (merges, scores, _) = new.shifts[0], new.scores()
        best, most = None, 0.0
        for known in self.changes:
            if hint and hint.convicted and self.index in known.named and known.merge != new.merge:
                continue  # two convictions are two changes
            if known.size * new.size > 0 and merges[0] <= known.merge <= merges[-1]:
                alike = max(1 - abs(np.log(new.size / known.size)) / np.log(2), 0)
                prior = tuning.SAME_PLACE * (shift.span <= NEARBY / 2) + tuning.SAME_SIZE * alike
                prior += tuning.SAME_BENCHMARKS * (
                    self.index not in known.named and np.isin(new.twins, known.twins).mean() > 0.5
                )
                their_merges, theirs, _ = known.scores()
                joint = theirs + np.interp(their_merges, merges, scores, -np.inf, -np.inf)
                if (odds := prior + joint.max() - theirs.max() - scores.max()) > most:
                    best, most = known, odds
        return best, most


def _is_real(change: Change, move: Move, bonus: float, hint: Hint | None) -> bool:
    """`bonus` is what it gains as a part of a known change."""
    shift, support = change.shifts[0], min(change.support(), tuning.OWN_RUNS) + bonus
    if move.size and hint and hint.convicted:
        return shift.strength + support > tuning.OWN_RUNS / 4 and shift.strength > tuning.UNREFUTED
    clear = tuning.CLEAR_IF_DENIED if change.denied else tuning.CLEAR * (support < tuning.OWN_RUNS / 2)
    return (
        shift.strength - move.cost + support > tuning.REAL
        and shift.strength
        > (tuning.ON_THE_LINE_HINTED if (hint and not move.size) or bonus else tuning.ON_THE_LINE)
        and shift.sharpness + max(support, 0) > tuning.SHARP
        and abs(shift.size) > clear * shift.noise
    )


def _named(move: Move, shift: Shift, least: Floats) -> Mask:
    """The members that show the step, and any other benchmark that clearly has much of it."""
    own = np.sign(shift.size) * move.sizes
    scores = own / move.errors * (own > least)
    top = (scores * move.members).max()
    members = move.members & (scores >= min(2.5, top)) & ((own > abs(shift.size) / 4) | (scores > 5))
    named: Mask = (top > 0) & (members | ((scores > 4) & (own > abs(shift.size) / 2)))
    return named
