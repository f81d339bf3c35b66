"""Repeat the experiments of Mercier, Peyras and Dalle: print the tables, and draw figures 2, 3 and 4.

python bench/mercier.py DATA [--figures FOLDER] [--quick] [--parts blocks rigid tracking]

DATA is the folder of real data. Distances are means over the points, in pixels. The paper's "variances" of 5 to 30
are read both as written and as deviations: as written, most starts have already converged.
"""

import argparse
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from footage import add_hands
from mercier_data import Examples, clip, frames_of, grey, imm_people, with_blocks
from mercier_figures import Outcome, Study, draw

from facecore.aam import PAPER, Fitter, Fitting, Model, RobustTracker, Training, train
from facecore.aam.fitter import mean_distance
from facecore.geometry.scheme import INNER, eye_span

CONVERGED, FARTHEST = 2.0, 30.0  # pixels; a fit that ends further off counts as this far in a mean
READINGS = {"variances": 1, "deviations": 2}  # the power that turns the paper's figure into a variance
PLAIN = PAPER.fitting.unchecked()
SELECTIONS = {"S_real": "real", "S_it": "iteration", "S_f": "first", "S_m": "middle", "S_l": "last"}
RULES = ("none", "q1", "q2", "q3", "q4", "q5")
ALGORITHMS = ("simultaneous", "normalisation", "per_triangle", "project_out")
CLIPS = ("talking_face", "head_turns")


def published(power: int) -> Training:
    return replace(PAPER.training, noise=tuple(figure**power for figure in PAPER.training.noise))


def table(title: str, header: Iterable[object], rows: dict[str, Iterable[str]]) -> None:
    names = [title, *map(str, header)]
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def paths(fitter: Fitter, trials: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """For each trial, the distance at the start and after each iteration."""
    rows = []
    for image, start, truth in trials:
        distances = mean_distance(fitter.fit(image, start, truth=truth, path=True).path, truth)
        rows.append(np.pad(distances, (0, fitter.settings.iterations + 1 - len(distances)), "edge"))
    return np.minimum(rows, FARTHEST)


def blocks(people: list[Examples], power: int, count: int, covers: tuple[int, ...], learned: int) -> Study:
    """Sections 3.2 to 3.4 and the approximations, with `count` starts for each person and case."""
    rng, deviations, found, spent = np.random.default_rng(0), [], defaultdict(list), defaultdict(list)
    for examples in people:
        model = train(examples, replace(published(power), trials=learned * len(examples)))
        deviations.append(np.sqrt(model.levels[0].residuals.variances).mean(1))
        chosen = [examples[index % len(examples)] for index in range(count)]
        starts = [(image, truth + rng.normal(0, 20 ** (power / 2), truth.shape), truth) for image, truth in chosen]
        trials = {
            cover: [(with_blocks(image, cover / 100, rng), *rest) for image, *rest in starts] for cover in (0, *covers)
        }
        cases = {("uncovered", 0): replace(PLAIN, rule="none")}
        cases |= {(name, 25): replace(PLAIN, rule="q3", selection=selection) for name, selection in SELECTIONS.items()}
        cases |= {(rule, cover): replace(PLAIN, rule=rule) for rule in RULES for cover in covers}
        cases |= {(name, cover): replace(PLAIN, algorithm=name) for name in ALGORITHMS for cover in (0, 25)}
        for (name, cover), settings in cases.items():
            found[name, cover].append(paths(Fitter(model, settings), trials[cover]))
        for name in ALGORITHMS:
            fitter, began = Fitter(model, cases[name, 25]), time.process_time()
            iterations = sum(fitter.fit(image, start).iterations for image, start, _ in trials[25][:10])
            spent[name].append(1e6 * (time.process_time() - began) / iterations)
    outcomes = {}
    for case, parts in found.items():
        distances = np.concatenate(parts)
        outcomes[case] = Outcome(distances.mean(0), 100 * (distances < CONVERGED).mean(0))
    print(f"\nThe last model: {model}")
    return Study(
        np.mean(deviations, 0), outcomes, {name: float(np.mean(times)) for name, times in spent.items()}, covers
    )


def report(study: Study) -> None:
    outcomes, start = study.outcomes, study.outcomes["uncovered", 0]
    print(f"Starts lie {start.distance[0]:.2f} px off, and {start.converged[0]:.0f}% of them within {CONVERGED:g} px.")
    table("Partition", range(1, len(study.deviations) + 1), {"Deviation": [f"{x:.1f}" for x in study.deviations]})
    rows = {"uncovered": start} | {name: outcomes[name, 25] for name in SELECTIONS}
    cells = {name: [f"{row.distance[-1]:.2f}", f"{row.converged[-1]:.0f}"] for name, row in rows.items()}
    table("Q3 under 25%", ("Distance", "Converged, %"), cells)
    cells = {rule: [f"{outcomes[rule, cover].converged[-1]:.0f}" for cover in study.covers] for rule in RULES}
    table("Converged, %", (f"{cover}%" for cover in study.covers), cells)
    cells = {
        name: [
            f"{outcomes[name, cover].converged[-1]:.0f} ({outcomes[name, cover].distance[-1]:.2f})" for cover in (0, 25)
        ]
        for name in ALGORITHMS
    }
    cells = {name: [*row, f"{study.microseconds[name]:.0f}"] for name, row in cells.items()}
    table("With Q4", ("Uncovered: converged, % (distance)", "Under 25%", "µs an iteration"), cells)


def rigid(data: Path, model: Model, every: int) -> None:
    """Each restart, from the labels of ten frames before, in frames turned by under and over 15 degrees."""
    frames, truth = clip(data, "head_turns")
    turned = np.load(data / "video" / "clean" / "head_turns.npz")["rotation"][:, 2, 2] < np.cos(np.radians(15))
    times = [t for t in range(10, len(truth), every) if np.isfinite(truth[[t - 10, t]]).all()]
    fitter, rows = Fitter(model, PLAIN), {}
    for warp in (None, "similarity", "homography"):
        starts = truth[np.array(times) - 10]
        if warp:
            restart = Fitter(model, PLAIN.rigid(warp))
            starts = np.array([restart.fit(frames[t], start).points for t, start in zip(times, starts, strict=True)])
        ends = np.array([fitter.fit(frames[t], start).points for t, start in zip(times, starts, strict=True)])
        rows[warp or "none"] = [
            f"{np.median(mean_distance(points, truth[times])[turned[times] == side]):.2f}"
            for side in (False, True)
            for points in (starts, ends)
        ]
    table("Rigid model: median distance", ("Frontal: rigid", "then full", "Turned: rigid", "then full"), rows)


def tracking(data: Path, name: str, models: dict[str, Model], passes: int) -> None:
    """Section 4. Errors are percent of the eye span over the inner points: failed over 8, capped at 20."""
    frames, truth = clip(data, name)
    hands, labelled = sorted((data / "hands" / "eval").glob("*.png")), np.isfinite(truth).all((1, 2))
    ways = {"naive, unweighted": ("variances", replace(PLAIN, rule="none"), None)}
    for kind in models:
        settings = Fitting() if kind == "defaults" else PAPER.fitting
        ways[f"{kind}: naive"] = kind, settings.unchecked(), None
        ways |= {f"{kind}: robust, {warp}": (kind, settings, warp) for warp in ("similarity", "homography")}
    errors, failures, clear = defaultdict(list), defaultdict(int), []
    for number in range(1, passes + 1):
        shown, _ = add_hands(frames, truth, hands, zlib.crc32(f"{name}_hands{number}".encode()))
        clear += [one is other for one, other in zip(shown, frames, strict=True)]
        shown = [grey(frame) for frame in shown]
        for way, (kind, settings, restart) in ways.items():
            tracker, points = RobustTracker(models[kind], truth[labelled][0], settings, restart), []
            for frame in shown:
                failures[way] += tracker.update(frame).failed
                points.append(tracker.points[INNER])
            errors[way] += list(
                np.minimum(100 * mean_distance(np.array(points), truth[:, INNER]) / eye_span(truth), 20)
            )
    sides = [np.tile(labelled, passes) & (np.array(clear) == side) for side in (True, False)]
    rows = {
        way: [
            f"{x:.1f}" for side in sides for x in (np.array(row)[side].mean(), 100 * (np.array(row)[side] > 8).mean())
        ]
        for way, row in errors.items()
    }
    rows = {way: [*row, f"{100 * failures[way] / len(clear):.1f}"] for way, row in rows.items()}
    header = "Clear frames: error", "failed, %", "With a hand: error", "failed, %", "Fits that gave up, %"
    table(f"{name}, {sides[0].sum()} clear frames of {len(clear)}", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--figures", type=Path, default=Path(), help="the folder for the PNG files")
    parser.add_argument("--quick", action="store_true", help="fewer trials, people and clips")
    parser.add_argument("--parts", nargs="+", choices=(parts := ["blocks", "rigid", "tracking"]), default=parts)
    options = parser.parse_args()
    data, quick = options.data.resolve(), options.quick
    if "blocks" in options.parts:
        covers, studies = (5, 25, 50) if quick else (5, 15, 25, 35, 50), {}
        sets = {"One person": [frames_of(data, CLIPS[0])], "IMM": imm_people(data)[: 2 if quick else None]}
        for reading, power in READINGS.items():
            for name, people in sets.items():
                print(f"\n## {name}, {reading}")
                count = (12 if quick else 240) // len(people)
                study = studies[f"{name}, {reading}"] = blocks(people, power, count, covers, 2 if quick else 10)
                report(study)
        draw(studies, list(SELECTIONS), RULES, options.figures)
    for name in CLIPS[quick:] if {"rigid", "tracking"} & set(options.parts) else ():
        examples = frames_of(data, name)
        settings = {reading: published(power) for reading, power in READINGS.items()} | {"defaults": Training()}
        models = {kind: train(examples, replace(s, trials=25) if quick else s) for kind, s in settings.items()}
        if "rigid" in options.parts and name == "head_turns":
            rigid(data, models["deviations"], 10 if quick else 1)
        if "tracking" in options.parts:
            tracking(data, name, models, 1 if quick else 2)
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
