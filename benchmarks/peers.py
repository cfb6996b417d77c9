"""Culprits by other change-point detectors: `pip install '.[peers]' && python -m benchmarks.peers`.

None of them can rebuild a main line, so each is handed ours, on the busiest runner, a benchmark at a
time. A step within five merges of a change of the machine is not held against them.
"""

from collections.abc import Callable

import numpy as np
import ruptures
from asv.step_detect import detect_steps
from otava.analysis import compute_change_points

from benchmarks.accuracy import Culprits, blame, culprits, histories
from speedstats import change_points
from speedstats.history.frames import History
from speedstats.stats.arrays import Floats
from speedstats.stats.courses import NEARBY

Detector = Callable[[Floats], list[int]]

DETECTORS: dict[str, Detector] = {
    "`speedstats.change_points` alone": lambda values: change_points(values.tolist()),
    "Apache Otava, defaults": lambda values: [
        point.index for point in compute_change_points(values.tolist())[0]
    ],
    "asv": lambda values: [start for start, *_ in detect_steps(values.tolist())[1:]],
    "ruptures, kernel PELT, RBF cost, penalty 2 ln n": lambda values: (
        ruptures.KernelCPD("rbf").fit(values).predict(pen=2 * np.log(len(values)))[:-1]
    ),
}


def named_by(detect: Detector, history: History) -> Culprits:
    main_line = history.measurements.drop_nulls("merge").filter(runner=history.runners[0]).sort("merge")
    machine = set(history.changes.filter(kind="environment")["merge"])
    named = set()
    for series in main_line.partition_by("benchmark"):
        values = series["value"].to_numpy()
        starts = list(map(int, detect(values)))
        for start in starts:
            before, after = np.median(values[:start][-NEARBY:]), np.median(values[start:][:NEARBY])
            if all(abs(series["merge"][start] - merge) > 5 for merge in machine):
                named.add((series["pr"][start], "regression" if after > before else "improvement"))
    return named


def main() -> None:
    cases = list(histories())
    print("| Method | Culprits named | Blame right |\n|---|---|---|")
    print(f"| speedstats | {blame((story, culprits(history)) for story, history in cases)} |")
    for name, detect in DETECTORS.items():
        print(
            f"| {name} | {blame((story, named_by(detect, history)) for story, history in cases)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
