"""Draw figures 2, 3 and 4 of the paper from the experiments' outcomes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure


class Outcome(NamedTuple):
    """At the start and after each iteration."""

    distance: np.ndarray
    converged: np.ndarray  # percent


class Study(NamedTuple):
    deviations: np.ndarray  # each partition's mean
    outcomes: dict[tuple[str, int], Outcome]  # by case and percent covered
    microseconds: dict[str, float]  # of each algorithm's iteration
    covers: tuple[int, ...]


def draw(studies: dict[str, Study], selections: Sequence[str], rules: Sequence[str], folder: Path) -> None:
    sizes = {2: (5.5, 3.2), 3: (12, 3.2), 4: (12, 8)}
    figures = {number: Figure(size, 75, layout="constrained") for number, size in sizes.items()}
    second, third = figures[2].subplots(), figures[3].subplots(1, len(studies))
    fourth = figures[4].subplots(3, len(studies))
    for column, (title, (deviations, outcomes, _, covers)) in enumerate(studies.items()):
        second.plot(np.arange(len(deviations)) + 1, deviations, ".-", label=title)
        third[column].plot(outcomes["uncovered", 0].distance, "k:", label="uncovered")
        for name in selections:
            third[column].plot(outcomes[name, 25].distance, label=name)
        third[column].set(title=title, xlabel="iteration", ylabel="mean distance, px", ylim=0)
        *curves, shares = fourth[:, column]
        for rule in rules:
            style = (
                {"color": "k", "linestyle": ":", "label": "unweighted"} if rule == "none" else {"label": rule.upper()}
            )
            for axes, cover in zip(curves, (covers[0], covers[-1]), strict=True):
                axes.plot(outcomes[rule, cover].distance, **style)
                axes.set(xlabel="iteration", ylabel=f"mean distance under {cover}%, px")
            shares.plot(covers, [outcomes[rule, cover].converged[-1] for cover in covers], marker=".", **style)
        curves[0].set(title=title)
        shares.set(xlabel="covered, %", ylabel="converged, %", ylim=(-2, 102))
    second.set(xlabel="partition", ylabel="mean deviation, grey levels", ylim=0)
    for axes in (second, third[0], fourth[2, 0]):
        axes.legend(fontsize="small")
    folder.mkdir(parents=True, exist_ok=True)
    for number, figure in figures.items():
        figure.savefig(folder / f"mercier_{number}.png")
