"""Compare the simultaneous fit with menpofit's on the same images, starts, pixels, modes and iterations.

python -m venv PEER && PEER/bin/pip install menpofit==0.7.1 "numpy<2" "scipy<1.13" "opencv-python-headless<4.11"
python bench/menpofit_compare.py DATA --peer PEER/bin/python

Neither uses weights or priors. Times are the median CPU time of the whole call, on one thread.
"""

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from mercier import CONVERGED, PLAIN, table
from mercier_data import Examples, around, frames_of, imm_people

from facecore.aam import PAPER, Fitter, train
from facecore.aam.fitter import mean_distance
from facecore.aam.residuals import perturbed

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
SHAKES = (0.02, 0.04, 0.08)  # how far starts are moved as a whole, as a share of the diagonal


def ask_peer(python: str, **job: object) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "job.npz"), Path(folder, "answer.npz")
        np.savez(files[0], **job)
        script = Path(__file__).with_name("menpofit_peer.py")
        subprocess.run([python, "-W", "ignore", script, *files], check=True, env=os.environ | ONE_THREAD)
        with np.load(files[1]) as answer:
            return dict(answer)


def compare(
    peer: str, seen: Examples, unseen: Examples, count: int, diagonal: int, levels: int, iterations: int
) -> None:
    images, shapes = zip(*seen, *unseen, strict=True)
    images, shapes = around(images, np.array(shapes), 0.3)  # menpofit rescales all of the image that it is given
    images, shapes = np.split(np.array(images), [len(seen)]), np.split(shapes, [len(seen)])
    training = replace(PAPER.training, diagonal=diagonal, levels=levels, partitions=0)
    model, rng = train(zip(images[0], shapes[0], strict=True), training), np.random.default_rng(0)
    indices = np.arange(count) % len(unseen)
    shakes = np.resize(SHAKES, count) * diagonal
    starts = [perturbed(model.shape, shapes[1][i], 5, shake, rng) for i, shake in zip(indices, shakes, strict=True)]
    theirs = ask_peer(
        peer,
        training_images=images[0],
        training_shapes=shapes[0],
        images=images[1],
        indices=indices,
        starts=np.array(starts, float),
        diagonal=diagonal,
        levels=levels,
        iterations=iterations,
        shape_modes=len(model.shape.modes),
        texture_modes=len(model.levels[0].modes),
    )
    fitter, results, seconds = Fitter(model, replace(PLAIN, rule="none", iterations=iterations)), [], []
    for index, start in zip(indices, starts, strict=True):
        began = time.process_time()
        results.append(fitter.fit(images[1][index], start))
        seconds.append(time.process_time() - began)
    ours = {"ends": np.array([result.points for result in results]), "seconds": seconds}
    ours |= {"iterations": [result.iterations for result in results], "pixels": [len(x.mean) for x in model.levels]}
    rows = {}
    for name, run in (("menpofit", theirs), ("facecore", ours)):
        distances, median = mean_distance(run["ends"], shapes[1][indices]), np.median(run["seconds"])
        rows[name] = [" + ".join(map(str, run["pixels"])), f"{np.mean(run['iterations']):.1f}", f"{1e3 * median:.2f}"]
        rows[name] += [f"{np.median(theirs['seconds']) / median:.0f}", f"{np.count_nonzero(distances < CONVERGED)}"]
        rows[name].append(f"{np.median(distances):.2f}")
    table(str(model), ("Pixels", "Iterations", "ms", "Speed", f"Converged of {count}", "Median distance"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", required=True, help="the Python of menpofit's environment")
    parser.add_argument("--starts", type=int, default=150)
    options = parser.parse_args()
    data = options.data.resolve()
    person, others, photos = frames_of(data, "talking_face"), frames_of(data, "talking_face", 0), imm_people(data)[0]
    for title, seen, unseen, sizes in (
        ("One person, frames outside the training set", person, others, (90, 2, 4)),
        ("The same with one large level, as in the paper", person, others, (150, 1, 20)),
        ("The first IMM person, on the training photos", photos, photos, (90, 2, 4)),
    ):
        print(f"\n## {title}")
        compare(options.peer, seen, unseen, options.starts, *sizes)


if __name__ == "__main__":
    main()
