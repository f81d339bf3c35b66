import subprocess
import sys

import pytest

PROGRAM = """
import io, resource, struct, zipfile, zlib
from pathlib import Path
import numpy as np
import facecore
from facecore.io.annotations import read_annotations
from facecore.io.images import read_image

def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

size = struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0)
Path("a.png").write_bytes(b"\\x89PNG\\r\\n\\x1a\\n" + chunk(b"IHDR", size) + chunk(b"IDAT", zlib.compress(b"")))
Path("a.pts").write_text("version: 1\\nn_points: 2000000000\\n{\\n1 2\\n}\\n")
with open("b.pts", "wb") as file:
    file.truncate(8 << 30)
header = io.BytesIO()
np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (1 << 40,)})
np.savez("a.npz", kind="profile", version=1)
with zipfile.ZipFile("a.npz", "a") as archive:
    archive.writestr("pixels.npy", header.getvalue())

tracker, frame = facecore.Tracker(), np.broadcast_to(np.float32(0), (50000, 50000, 3))
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
calls = [(tracker.update, frame), (read_image, "a.png"), (facecore.Profile.load, "a.npz")]
for call, source in [*calls, (read_annotations, "a.pts"), (read_annotations, "b.pts")]:
    try:
        call(source)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set from /proc")
def test_oversized_input_is_refused_under_a_memory_cap(tmp_path):
    result = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for line, name in zip(result.stdout.splitlines(), ("16384", "a.png", "a.npz", "a.pts", "b.pts"), strict=True):
        assert name in line
