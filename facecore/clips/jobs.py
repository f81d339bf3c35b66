"""Track one video from file to files. A job is plain data, so it can be sent to another process."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from facecore.analysis import Camera
from facecore.clips.offline import track
from facecore.clips.recording import Recording
from facecore.export.formats import outputs_of
from facecore.export.overlay import write_overlay
from facecore.export.plot import check_plot_output, write_plot
from facecore.finder import FinderModel
from facecore.io.atomic import FilePath, refuse_overwriting
from facecore.io.video import Video
from facecore.io.video_writer import check_video_output
from facecore.tracking.profile import Profile


@dataclass(frozen=True)
class Settings:
    """The options of `facecore.track`, with the profile and the finder as paths."""

    max_faces: int = 1
    method: str = "fused"
    profile: FilePath | None = None
    finder: FilePath | None = None
    camera: Camera | None = None
    fps: float | None = None
    smooth: bool = True

    def __post_init__(self) -> None:
        if self.camera:
            self.camera.check()

    @property
    def files(self) -> list[FilePath]:
        return [file for file in (self.profile, self.finder) if file]

    def tracker_options(self) -> dict[str, Any]:
        """The keyword arguments of `Tracker`, with the files loaded."""
        return {
            "profile": self.profile and Profile.load(self.profile),
            "finder": self.finder and FinderModel.load(self.finder),
            "max_faces": self.max_faces,
            "method": self.method,
            "camera": self.camera,
        }


@dataclass(frozen=True)
class Outputs:
    """Where the results of one video go."""

    results: Path
    format: str | None = None
    overlay: Path | None = None
    plot: Path | None = None

    def check(self, inputs: list[FilePath]) -> list[Path]:
        """Every file that `write` makes. Raises now what it would raise about a name or a missing library."""
        if self.overlay:
            check_video_output(self.overlay)
        if self.plot:
            check_plot_output(self.plot)
        files = [*outputs_of(self.results, self.format), *filter(None, (self.overlay, self.plot))]
        refuse_overwriting(files, inputs)
        return files

    def sparing(self, inputs: list[FilePath]) -> "Outputs":
        """Where the results of a broken video go: here, unless that would replace a file."""
        if not any(file.is_file() for file in self.check(inputs)):
            return self
        paths = {name: path for name, path in vars(self).items() if isinstance(path, Path)}
        beside: dict[str, Any] = {name: path.with_stem(f"{path.stem}.incomplete") for name, path in paths.items()}
        outputs = replace(self, **beside)
        outputs.check(inputs)
        return outputs

    def write(self, recording: Recording, video: Video | None = None) -> None:
        recording.save(self.results, self.format)
        if self.plot:
            write_plot(self.plot, recording.results)
        if self.overlay:
            write_overlay(self.overlay, video or Video(recording.source), recording.results)


@dataclass(frozen=True)
class Job:
    source: FilePath
    outputs: Outputs
    settings: Settings

    def track(self, progress: Callable[[int, int | None], None] | None = None) -> tuple[Video, Recording, Outputs]:
        """Check the outputs, then track. Gives the place for the results, which are not yet written."""
        video = Video(self.source, self.settings.fps)
        inputs = [*video.files, *self.settings.files]
        self.outputs.check(inputs)
        recording = track(video, smooth=self.settings.smooth, progress=progress, **self.settings.tracker_options())
        return video, recording, self.outputs.sparing(inputs) if recording.problem else self.outputs


def broken(recording: Recording, outputs: Outputs) -> str | None:
    """What was wrong with the video and where its results went, or None if it was whole."""
    return recording.problem and f"{recording.problem} The results of what was read are in {outputs.results}."
