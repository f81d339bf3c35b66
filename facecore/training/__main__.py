"""Train the files in `facecore/models`, or a finder of your own. See docs/training.md."""

import argparse
import importlib
from pathlib import Path

from facecore.training import average_face, contour, head, template

RECIPES = {"template": template, "contour": contour, "head": head, "average-face": average_face}
NETWORKS = {"matte": 42_000, "expression": 60_000}  # recipes that keep checkpoints, and their steps


def _steps(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    return name, int(count)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m facecore.training", description=__doc__)
    recipes = parser.add_subparsers(dest="recipe", required=True)
    for name in (*RECIPES, *NETWORKS):
        recipe = recipes.add_parser(name)
        recipe.add_argument("data", type=Path, help="the folder of training data")
        recipe.add_argument("out", type=Path, help="the folder to write to")
    own = recipes.add_parser("finder")
    for slow in (*(recipes.choices[name] for name in NETWORKS), own):
        slow.add_argument("--checkpoints", type=Path, required=True, help="a folder; training resumes from what it has")
    for name, steps in NETWORKS.items():
        recipes.choices[name].add_argument("--steps", type=int, default=steps)
    own.add_argument("faces", type=Path, nargs="+", help="annotated images, or zip files and videos with .npz labels")
    own.add_argument("--backgrounds", type=Path, required=True, help="a folder or zip file of pictures with no face")
    own.add_argument("--hands", type=Path, help="a folder or zip file of RGBA hands, fingers up")
    own.add_argument("--steps", type=_steps, nargs="+", default=[], metavar="NETWORK=N")
    own.add_argument("-o", "--out", type=Path, required=True)
    args = parser.parse_args(arguments)
    try:
        if args.recipe in RECIPES:
            RECIPES[args.recipe].train(args.data, args.out)
        elif args.recipe in NETWORKS:
            train = importlib.import_module(f"facecore.training.{args.recipe}").train
            train(args.data, args.out, args.checkpoints, args.steps)
        else:
            from facecore.training.finder import train_finder

            train_finder(args.faces, args.backgrounds, args.hands, args.checkpoints, args.out, dict(args.steps))
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
