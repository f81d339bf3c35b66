"""Which videos a corpus holds, and the name of each in the output folder."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from facecore.io.annotations import is_annotation_file
from facecore.io.images import is_image_name, natural_order
from facecore.io.video import VIDEO_SUFFIXES

OVERLAY, PLOT = ".overlay.mp4", ".plot.png"
_PASSED_OVER = re.compile(r"^\.|\.(overlay|plot)(\.incomplete)?\.(mp4|png)$")


def videos_under(folder: Path, out: Path, unreadable: Callable[[OSError], object]) -> Iterator[Path]:
    """Video files, and folders that hold two images or more and no video, each of which is one sequence.

    Hidden files, overlays, plots and the folder `out` are passed over. Links are followed, to each folder once.
    """
    seen = {out.resolve()} - {folder.resolve()}
    for place, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := Path(place).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(visible, key=lambda name: (Path(place, name).is_symlink(), name))
        files = [Path(place, name) for name in names if not _PASSED_OVER.search(name)]
        videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES and not _is_landmarks(file)]
        yield from videos or ([Path(place)] if sum(map(is_image_name, files)) > 1 else [])


def _is_landmarks(file: Path) -> bool:
    """`.asf` names both Windows Media video and IMM landmarks."""
    return os.access(file, os.R_OK) and is_annotation_file(file)


def output_stems(videos: Iterable[Path], root: Path) -> dict[Path, Path]:
    """For each video under `root`, a distinct relative path to which its outputs add their suffixes.

    Videos such as `a.mp4` and `a.mov` keep their own suffix. Case does not count, since some drives ignore it.
    """
    stems = {video: video.relative_to(root) for video in sorted(videos, key=natural_order)}
    short = {video: stem if video.is_dir() else stem.with_suffix("") for video, stem in stems.items()}
    claims = Counter(name for video in stems for name in {str(stems[video]).casefold(), str(short[video]).casefold()})
    taken: set[str] = set()
    for video, full in stems.items():
        stem, number = short[video] if claims[str(short[video]).casefold()] == 1 else full, 1
        while str(stem).casefold() in taken:
            number += 1
            stem = full.with_name(f"{full.name}~{number}")
        taken.add(str(stem).casefold())
        stems[video] = stem
    return stems


def find_videos(sources: Iterable[Path], out: Path, unreadable: Callable[[OSError], object]) -> dict[Path, Path]:
    """The `output_stems` of these files and of the videos under these folders, below the folder that all share."""
    videos: set[Path] = set()
    roots = []
    for source in sources:
        found = set(videos_under(source, out, unreadable)) if source.is_dir() else {source}
        if source in found and len(found) > 1:  # loose pictures at the top of a corpus
            found.remove(source)
        videos |= found
        roots.append(source.parent if source in found else source)
    return output_stems(videos, Path(os.path.commonpath(roots))) if videos else {}
