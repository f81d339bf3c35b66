"""menpofit's half of `menpofit_compare.py`, which runs it in menpofit's own environment: JOB.npz ANSWER.npz"""

import sys
import time

import numpy as np
from menpo.image import Image
from menpo.shape import PointCloud
from menpofit.aam import HolisticAAM, LucasKanadeAAMFitter, SimultaneousInverseCompositional


def main(job: dict[str, np.ndarray], answer: str) -> None:
    examples = [Image(pixels / 255) for pixels in job["training_images"]]
    for image, points in zip(examples, job["training_shapes"], strict=True):
        image.landmarks["shape"] = PointCloud(points[:, ::-1])
    scales = tuple(0.5**level for level in reversed(range(int(job["levels"]))))
    model = HolisticAAM(examples, "shape", diagonal=float(job["diagonal"]), scales=scales)
    modes = {"n_shape": int(job["shape_modes"]), "n_appearance": int(job["texture_modes"])}
    fitter = LucasKanadeAAMFitter(model, SimultaneousInverseCompositional, **modes)
    for algorithm in fitter.algorithms:
        algorithm.eps = 0
    images, ends, seconds, iterations = [Image(pixels / 255) for pixels in job["images"]], [], [], []
    for index, start in zip(job["indices"], job["starts"], strict=True):
        shape, began = PointCloud(start[:, ::-1]), time.process_time()
        result = fitter.fit_from_shape(images[index], shape, max_iters=[int(job["iterations"])] * len(scales))
        seconds.append(time.process_time() - began)
        ends.append(result.final_shape.points[:, ::-1])
        iterations.append(result.n_iters)
    pixels = [level.n_features for level in model.appearance_models]
    np.savez(answer, ends=ends, seconds=seconds, iterations=iterations, pixels=pixels)


if __name__ == "__main__":
    main(dict(np.load(sys.argv[1])), sys.argv[2])
