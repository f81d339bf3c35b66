"""Landmark files: iBUG `.pts`, dlib XML, menpo LJSON and IMM `.asf`, all read as x, y from 0."""

from facecore.io.annotations.common import Annotation
from facecore.io.annotations.pts import write_pts
from facecore.io.annotations.search import find_annotations, is_annotation_file, read_annotations

__all__ = ["Annotation", "find_annotations", "is_annotation_file", "read_annotations", "write_pts"]
