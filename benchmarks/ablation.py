"""What each mechanism of the method is worth: `python -m benchmarks.ablation [DATABASE ...]`.

It switches off one at a time, and measures again as benchmarks/accuracy.py does. A mechanism that moves no
figure by a point, and without which no test fails, should be deleted.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import planted
from benchmarks.accuracy import PLANTED, UNTOUCHED, Trials
from speedstats.stats import culprits, evidence, groups, learning, rules, search, series, tuning
from speedstats.stats.baseline import Extremes

Switch = AbstractContextManager[object]


def _tuned(name: str, value: object) -> Switch:
    return patch.object(tuning, name, value)


def _replaced(owner: object, name: str, function: Callable[..., object]) -> Switch:
    return patch.object(owner, name, function)


_SINGLE, _ALL, _NEIGHBOURS, _SCATTERED = tuning.SHAPES
_NEVER = 1e-30

SWITCHES: dict[str, Switch] = {
    "Shared causes": _tuned("FACTORS", 0),
    "Wider noise while young": _tuned("FEW", 0),
    "Learning anew when the noise changes": _replaced(
        learning.NoiseLearner, "_noise_has_changed", lambda _: False
    ),
    "Scaling by the printed spread": _tuned("SPREAD_POWER", 0),
    "Groups of neighbours": _tuned("SHAPES", (_SINGLE, _ALL, _NEVER, _SCATTERED)),
    "Scattered groups": _tuned("SHAPES", (_SINGLE, _ALL, _NEIGHBOURS, _NEVER)),
    "Overdispersion": patch.object(evidence, "NORMAL_MEDIAN", np.inf),
    "Conformal thresholds": _replaced(learning.NoiseLearner, "unusual", lambda *_: -np.inf),
    "Replicates": _tuned("REPLICATES", 0),
    "Several benchmarks in one run": _replaced(rules, "evidence_beyond_spikes", lambda *_: -np.inf),
    "Far beyond the worst": _replaced(
        Extremes, "exceeded", lambda _, moves: (moves > np.inf, moves > np.inf)
    ),
    "Inheritance from the latest merges": _replaced(rules, "_is_inherited", lambda *_: False),
    "Earlier and later levels": _tuned("OTHER_LEVEL", np.inf),
    "Joining steps by place": _replaced(search, "_places", lambda steps, *_: steps.row),
    "The other benchmarks as a step's control": _replaced(search, "_own_steps", lambda fitted, *_: fitted),
    "One step for a replaced fleet": _replaced(search, "_join_replacements", lambda *_: None),
    "Free steps at confirmed verdicts": _replaced(
        series, "_confirmed", lambda runs, merged: np.zeros((len(merged), len(runs.ids)), dtype=bool)
    ),
    "Slopes": _replaced(series, "find_slopes", lambda *_: []),
    "Culprits from runs before the merge": _replaced(
        culprits, "_by_branch_runs", lambda _series, _gauge, merges: (0.0 * merges, 0.0 * merges)
    ),
}


def measure(trials: Trials, switch: Switch) -> dict[str, float]:
    """Give each figure in per cent, by its history and its heading."""
    with switch:
        groups.related_by_sizes.cache_clear()
        tables = {
            "untouched": (UNTOUCHED, trials.count_untouched()),
            "planted": (PLANTED, trials.count_planted(planted.SMALL, 1, has_base=False)),
            "large": (PLANTED, trials.count_planted(planted.LARGE, 1, has_base=False)),
            "with a base": (PLANTED, trials.count_planted(planted.SMALL, 2, has_base=True)),
            "simulated": (PLANTED, trials.count_simulated()),
        }
    return {
        f"{name}: {heading.lower()}": 100 * counts[part] / counts[whole]
        for name, (columns, counts) in tables.items()
        for heading, (part, whole) in columns.items()
        if counts[whole]
    }


def main(databases: Sequence[Path]) -> None:
    trials = Trials.of(databases, pulls=1500)
    usual = measure(trials, nullcontext())
    print("| Without | Figures that move by a point, or false alarms by a tenth |\n|---|---|")
    for name, switch in SWITCHES.items():
        moved = [
            f"{figure} {usual[figure]:.1f} → {value:.1f}%"
            for figure, value in measure(trials, switch).items()
            if figure in usual and abs(value - usual[figure]) >= (0.1 if "alarms" in figure else 1)
        ]
        print(f"| {name} | {'; '.join(moved) or 'none'} |", flush=True)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
