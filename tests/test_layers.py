import ast
from pathlib import Path

import facecore

# A layer may import those before it, but not the others on its own line.
LAYERS = ["io", "geometry", "stats", "aam contour finder", "analysis", "tracking", "export", "clips", "training", "cli"]
RANK = {name: rank for rank, line in enumerate(LAYERS) for name in line.split()}
ROOT = Path(facecore.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_go_one_way():
    wrong = []
    for path in ROOT.glob("*/**/*.py"):
        layer = path.relative_to(ROOT).parts[0]
        for first, second, *_ in ([*name, ""] for name in imports(path)):
            upward = (
                first == "facecore"
                and second not in (layer, "__version__")
                and RANK.get(second, RANK["clips"]) >= RANK[layer]
            )
            if upward or (first in ("torch", "numba") and layer != "training"):
                wrong.append(f"{path.relative_to(ROOT)} imports {first}.{second}")
    assert wrong == []
