"""Build a person's profile from videos and annotated images."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from facecore.clips.offline import Progress
from facecore.finder import Finder, FinderModel
from facecore.finder.landmarks import PATCH_SIDE, face_patch
from facecore.geometry.scheme import POINT_COUNT
from facecore.geometry.similarity import fit_similarity
from facecore.io.annotations import Annotation, find_annotations, is_annotation_file
from facecore.io.atomic import FilePath
from facecore.io.frames import as_frame
from facecore.io.images import is_image_name, read_image
from facecore.io.video import Video
from facecore.tracking.profile import MOST_STORED, Profile, View
from facecore.tracking.tracker import Tracker


def _corrected_view(annotation: Annotation, finder: Finder) -> View:
    """An annotated face beside the finder's reading of it. Points that the annotation leaves out follow the finder."""
    name, given = annotation.image, np.isfinite(annotation.points).all(1)
    if len(given) != POINT_COUNT:
        raise ValueError(
            f"{name} is annotated with {len(given)} points; "
            "a profile takes the 68 of iBUG (facecore.aam takes any number)"
        )
    if given.sum() < 3:
        raise ValueError(f"{name} has fewer than three annotated points")
    frame = as_frame(read_image(name))
    place = fit_similarity(finder.landmarker.mean[given], annotation.points[given])
    sighting = finder.confirm(frame, place, least=0.5) if 4 < abs(place.turn) < 1e5 else None
    if sighting is None:
        raise ValueError(f"no face is seen under the annotated points of {name}: are they in iBUG order, x then y?")
    patch = face_patch(frame, finder.landmarker.place(sighting.points), np.empty((PATCH_SIDE, PATCH_SIDE), np.float32))
    return View.of(patch, sighting.points, np.where(given[:, None], annotation.points, sighting.points))


def enroll(
    sources: FilePath | Iterable[FilePath], *, finder: FinderModel | None = None, progress: Progress | None = None
) -> Profile:
    """Learn one person from videos, annotation files and folders of annotated images.

    Annotated points override the finder's wherever the profile is used. `progress` is as for `track`.
    """
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    annotations, videos = [], []
    for path in paths:
        pictured = is_image_name(Path(path)) and Path(path).is_file()  # and not a pattern that names a sequence
        found = find_annotations([path]) if Path(path).is_dir() or is_annotation_file(path) or pictured else []
        annotations += found
        if not found:
            videos.append(Video(path))
    if len(annotations) > MOST_STORED // 2:
        raise ValueError(f"a profile takes at most {MOST_STORED // 2} annotated images, not {len(annotations)}")
    looker = Finder(finder)
    corrected = [_corrected_view(annotation, looker) for annotation in annotations]
    profile, done, total = Profile(tuple(corrected)), 0, sum(video.count or 0 for video in videos)
    for video in videos:
        tracker = Tracker(profile if profile.views else None, finder=finder)
        for time, frame in video:
            tracker.update(frame, time)
            done += 1
            if progress:
                progress(done, total or None)
        if video.problem:
            raise ValueError(video.problem)
        if tracker.stats.lost == tracker.stats.frames:
            raise ValueError(f"no face was found in {video.name}")
        with suppress(ValueError):
            profile = tracker.profile()
    if not profile.views:
        raise ValueError(f"no clear view of a face was found in {', '.join(map(str, paths)) or 'an empty list'}")
    return profile
