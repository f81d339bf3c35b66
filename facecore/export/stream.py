"""What the live streams share: a UDP sender that never blocks, and rotations as quaternions."""

import math
import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol, Self

import cv2
import numpy as np

from facecore.analysis import Analysis


class Streamed(Protocol):
    """A face in one frame, as `Tracker.update` gives it."""

    @property
    def id(self) -> int: ...
    @property
    def state(self) -> str: ...
    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def points(self) -> np.ndarray: ...
    @property
    def visibility(self) -> np.ndarray: ...
    @property
    def analysis(self) -> Analysis: ...


def analysed(faces: Iterable[Streamed]) -> Iterator[tuple[Streamed, Analysis]]:
    """The faces that a head fits, each with its analysis."""
    for face in faces:
        with suppress(ValueError):
            yield face, face.analysis


def parse_address(text: str) -> tuple[str, int]:
    """`HOST:PORT`, `[IPV6]:PORT`, or `PORT` on this machine."""
    match = re.fullmatch(r"(?:\[(.+)\]:|([^:\[\]]+):)?([0-9]{1,5})", text)
    if not match or not 0 < int(match[3]) < 1 << 16:
        raise ValueError(f"an address is HOST:PORT or PORT, with a port from 1 to 65535, not {text!r}")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def quaternion(rotation: np.ndarray) -> tuple[float, float, float, float]:
    """x, y, z and w of a rotation matrix, with w at 0 or more."""
    x, y, z = cv2.Rodrigues(rotation.astype(np.float64))[0][:, 0].tolist()
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.0
    return scale * x, scale * y, scale * z, math.cos(angle / 2)


class Sender(ABC):
    """Sends to one address. A datagram that the network refuses is dropped, and `problem` says so."""

    def __init__(self, host: str, port: int) -> None:
        self.name, self.problem = f"{host}:{port}", ""
        try:
            # Receivers mostly listen on IPv4 alone, and `localhost` can name both.
            found = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM), key=lambda f: f[0] != socket.AF_INET)
        except socket.gaierror as error:
            raise OSError(error.errno, error.strerror, self.name) from error
        self._socket, self._address, self._dropped = socket.socket(*found[:3]), found[4], 0
        self._socket.setblocking(False)

    def send(self, faces: Sequence[Streamed]) -> None:
        """Send the faces of one frame. Call it for frames with no face too."""
        for datagram in self.datagrams(faces):
            try:
                self._socket.sendto(datagram, self._address)
            except OSError as error:
                self._dropped += 1
                self.problem = f"{self._dropped} of the packets for {self.name} were not sent: {error.strerror}"

    @abstractmethod
    def datagrams(self, faces: Sequence[Streamed]) -> Iterable[bytes]:
        """The protocol's packets for one frame."""

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
