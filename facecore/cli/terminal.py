"""What commands share of the terminal: messages, the progress bar and stop signals."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


def say(message: str) -> None:
    """One line on stderr, whatever a file name in it holds. Stdout stays free for results."""
    line = "".join(letter if letter.isprintable() or letter > "\xff" else repr(letter)[1:-1] for letter in message)
    wipe = "\r\x1b[K" if sys.stderr.isatty() and sys.platform != "win32" else ""  # of a progress bar
    print(wipe + line.encode(errors="backslashreplace").decode(), file=sys.stderr)


def complain(message: str) -> int:
    """Report a failure and return its exit status."""
    say(f"facecore: {message}")
    return 1


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


@contextmanager
def progress_bar(unit: str | None = None) -> Iterator[Callable[[int, int | None], None] | None]:
    """A `progress(done, total)` that draws a bar, or None if stderr is no terminal. No `unit` shows only percent."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(unit=unit or "", leave=False, bar_format=None if unit else "{l_bar}{bar}| {elapsed}<{remaining}") as bar:

        def progress(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress


@contextmanager
def on_stop(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Handle Ctrl-C, `kill` and a closed terminal alike. A signal that is ignored, as under nohup, stays so."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
