"""From a folder of signing to brow-raise curves in ELAN: `python brow_study.py VIDEOS OUT`.

Needs `facecore[elan]`. Each video gets an `.eaf` that links it, with a tier of brow raises and the brow heights as time
series. `brow_raises.csv` lists every raise. Run it again after adding videos or correcting a tier in ELAN: only new
videos are tracked, and the list follows the corrections.
"""

import csv
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from pympi.Elan import Eaf

from facecore.clips.corpus import track_corpus


def main(videos: str, out: str) -> None:
    with ProcessPoolExecutor() as executor:
        outcomes = track_corpus(videos, out, format="eaf", executor=executor)
    with Path(out, "brow_raises.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["video", "start_ms", "end_ms", "part"])
        for outcome in outcomes:
            print(outcome.message or f"{outcome.source.name}: {outcome.status}")
            if outcome.output:
                raises = Eaf(str(outcome.output)).get_annotation_data_for_tier("face1_brow_raise")
                table.writerows([outcome.source, *annotation] for annotation in sorted(raises))


if __name__ == "__main__":
    main(*sys.argv[1:])
