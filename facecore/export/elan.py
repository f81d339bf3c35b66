"""ELAN: tiers of occlusions, blinks and brow raises, with the measures linked as time series."""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from facecore.analysis import MEASURES
from facecore.export.extras import require
from facecore.export.results import Results, Trace
from facecore.export.rows import formatted
from facecore.export.signals import ANGLES, lane_signals, runs
from facecore.geometry.scheme import REGIONS
from facecore.io.atomic import FilePath, replacing

# An event is a stretch in which a blendshape stays over the first level and reaches the second.
_LASTS, _REACHES = 0.35, 0.5
_PROVIDER = "mpi.eudico.client.annotator.timeseries.csv.CSVServiceProvider"

Tier = list[tuple[int, int, str]]  # the first frame, the frame after the last, and the value


def companions(path: FilePath) -> tuple[Path, Path]:
    """The time series beside an `.eaf` file, and the file that describes them to ELAN."""
    path = Path(path)
    return path.with_name(f"{path.stem}_series.csv"), path.with_name(f"{path.stem}_tsconf.xml")


def _events(parts: dict[str, np.ndarray]) -> Tier:
    """The stretches in which any part is active, each with the name of that part, or "both"."""
    events = []
    for start, stop in runs(np.any([signal > _LASTS for signal in parts.values()], 0)):
        if any((signal[start:stop] >= _REACHES).any() for signal in parts.values()):
            active = [name for name, signal in parts.items() if (signal[start:stop] > _LASTS).any()]
            events.append((start, stop, "both" if len(active) > 1 else active[0]))
    return events


def _tiers(lane: list[Trace], signals: dict[str, np.ndarray]) -> Iterator[tuple[str, Tier]]:
    stretches = [
        (int(part[0]), int(part[-1]) + 1, f"id {trace.id}")
        for trace in lane
        for part in np.split(trace.frames, np.flatnonzero(np.diff(trace.frames) > 1) + 1)
    ]
    yield "present", sorted(stretches)
    for region in REGIONS:
        share = signals[f"hidden_{region}"]
        yield f"{region}_hidden", [(start, stop, f"{share[start:stop].max():.0%}") for start, stop in runs(share > 0)]
    yield "blink", _events({"left": signals["eyeBlinkLeft"], "right": signals["eyeBlinkRight"]})
    outer = np.fmax(signals["browOuterUpLeft"], signals["browOuterUpRight"])
    yield "brow_raise", _events({"inner": signals["browInnerUp"], "outer": outer})


def _write_series(path: Path, times: np.ndarray, series: dict[str, np.ndarray]) -> None:
    template = "%.4f" + ",%.4f" * len(series) + "\n"  # ELAN takes a time with no decimal point for milliseconds
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(f"#{','.join(['time', *series])}\n")
        file.writelines(formatted(template, row.tolist()) for row in np.column_stack([times, *series.values()]))


def _configuration(url: str, date: str, series: dict[str, np.ndarray]) -> bytes:
    from xml.etree import ElementTree  # slow to import, and `import facecore` reaches this module

    add = ElementTree.SubElement
    root = ElementTree.Element("timeseries", date=date, version="1.0")
    source = add(root, "tracksource", {"source-url": url, "time-column": "0", "sample-type": "Discontinuous Rate"})
    add(source, "property", key="provider", value=_PROVIDER)
    for column, (name, values) in enumerate(series.items(), 1):
        known = values[np.isfinite(values)]
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        track = add(source, "track", name=name, derivative="0")
        add(track, "property", key="detect-range", value="false")
        add(add(track, "sample-position"), "pos", col=str(column), row="0")
        add(track, "description").text = name.replace("_", " ")
        add(track, "units").text = "degrees" if name.endswith(ANGLES) else "eye spans"
        add(track, "range", min=f"{low - 0.001:.4f}", max=f"{high + 0.001:.4f}")
        add(track, "color").text = "213,94,0" if "right" in name else "0,114,178"
    ElementTree.indent(root)
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True)


def _urls(file: Path, document: Path) -> tuple[str, str | None]:
    """The absolute and the relative link to a file. ELAN writes and reads them with no percent escapes."""
    file, relative = file.resolve(), None
    with suppress(ValueError):  # on another drive
        relative = "./" + Path(os.path.relpath(file, document.resolve().parent)).as_posix()
    url = "file:///" + file.as_posix().lstrip("/")
    if any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in url):  # XML cannot hold these
        return file.as_uri(), None
    return url, relative and relative.replace("./../", "../", 1)


def _link(document: Any, path: Path, source: str) -> None:
    if source and not Path(source).is_dir():
        document.add_linked_file(*_urls(Path(source), path), mimetypes.guess_type(source)[0] or "video/*")
    for file, kind in zip(companions(path), ("text/plain", "text/xml"), strict=True):
        document.add_secondary_linked_file(*_urls(file, path), kind)


def write_elan(path: FilePath, results: Results) -> None:
    """Write `path` and its two `companions`. None of them changes unless all could be written."""
    path, library = Path(path), require("elan").Elan
    document = library.Eaf(author="facecore")
    series: dict[str, np.ndarray] = {}
    edges = [max(round(time * 1000), 0) for time in results.edges.tolist()]
    for number, lane in enumerate(results.lanes() or [[]], 1):
        signals = lane_signals(lane, len(results.timestamps))
        series |= {f"face{number}_{name}": signals[name] for name in (*MEASURES, *ANGLES)}
        for name, annotations in _tiers(lane, signals):
            document.add_tier(tier := f"face{number}_{name}")
            for start, stop, value in annotations:
                document.add_annotation(tier, edges[start], max(edges[stop], edges[start] + 1), value)
    document.tiers.pop("default")
    _link(document, path, results.source)
    data, description = companions(path)
    with replacing(path) as eaf, replacing(description) as tsconf, replacing(data) as csv:
        _write_series(csv, results.timestamps, series)
        tsconf.write_bytes(_configuration(_urls(data, path)[0], document.adocument["DATE"], series))
        eaf.unlink()  # or pympi keeps a backup of it
        library.to_eaf(str(eaf), document)
