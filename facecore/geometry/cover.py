"""A coarse map of what hides a face, and its place in the frame."""

from typing import NamedTuple

import cv2
import numpy as np

COVER_CELLS = 32
CELL_PLACES = np.arange(COVER_CELLS) + 1j * np.arange(COVER_CELLS)[:, None]  # column + i * row


class Cover(NamedTuple):
    grid: np.ndarray  # (COVER_CELLS, COVER_CELLS) uint8: 0 is clear, 255 is hidden
    to_frame: np.ndarray  # (2, 3) affine map from a cell's (column, row) to frame pixels

    def at(self, points: np.ndarray) -> np.ndarray:
        """How surely each of (N, 2) frame points is hidden, in 0..1."""
        cells = cv2.transform(points[None], cv2.invertAffineTransform(self.to_frame)).astype(np.float32)
        return cv2.remap(self.grid, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] / np.float32(255)

    def coarsened(self) -> "Cover":
        """A finer square map, brought to COVER_CELLS a side."""
        cell = len(self.grid) / COVER_CELLS
        to_fine = [[cell, 0, (cell - 1) / 2], [0, cell, (cell - 1) / 2], [0, 0, 1]]
        return Cover(cv2.resize(self.grid, (COVER_CELLS,) * 2, interpolation=cv2.INTER_AREA), self.to_frame @ to_fine)

    def mask(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The hidden pixels within the outline of `points`, as (height, width) bools, for a (width, height) frame."""
        mask = np.zeros(size[::-1], bool)
        low = np.clip(np.floor(points.min(0)), 0, size).astype(int)
        high = np.clip(np.ceil(points.max(0)) + 1, 0, size).astype(int)
        if self.grid.max() > 127 and (high > low).all():
            placed = self.to_frame - np.c_[np.zeros((2, 2)), low]
            hidden = cv2.warpAffine(self.grid, placed, (high - low).tolist(), borderMode=cv2.BORDER_REPLICATE)
            face = np.zeros_like(hidden)
            cv2.fillConvexPoly(face, cv2.convexHull((points - low).round().astype(np.int32)), (1,))
            mask[low[1] : high[1], low[0] : high[0]] = hidden * face > 127
        return mask
