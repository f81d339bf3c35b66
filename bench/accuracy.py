"""Score trackers on a folder of labelled clips, side by side. docs/benchmarks.md describes the folder and the figures.

python bench/accuracy.py DATA live offline finder --peer PEER/bin/python
python bench/accuracy.py DATA live --stages       the default method with each of Su's stages joined in
"""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path

from peers import facemesh
from scoring import PARTS, score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("subjects", nargs="+", choices=("live", "offline", "finder", "aam", "contour", "facemesh"))
    parser.add_argument("--stages", action="store_true")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--only", default="", help="only clips whose name holds this text")
    parser.add_argument("--peer", help="a Python that has mediapipe==0.10.21")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    args = parser.parse_args()

    if args.subjects == ["facemesh"]:
        subjects = {"facemesh": partial(facemesh, args.data)}
    else:
        from subjects import SUBJECTS

        names = args.subjects + [name for name in SUBJECTS if args.stages and name[0] in "+-"]
        subjects = {name: SUBJECTS[name] for name in names}
    columns = {name: score(subject, args.data, args.parts, args.only) for name, subject in subjects.items()}
    if args.peer:
        command = [args.peer, __file__, args.data, "facemesh", "--json", "--only", args.only, "--parts", *args.parts]
        columns |= json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    figures = sorted({figure for column in columns.values() for figure in column})
    if not figures:
        parser.error(f"there is nothing to score in {args.data}")
    if args.json:
        print(json.dumps(columns))
        return
    print("| Figure |", " | ".join(columns), "|\n|---" + "|--:" * len(columns) + "|")
    for figure in figures:
        print(f"| `{figure}` |", " | ".join(f"{column[figure]:.3g}" for column in columns.values()), "|")


if __name__ == "__main__":
    main()
