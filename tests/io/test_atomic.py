import errno
import os
import threading

import pytest

from facecore.io.atomic import refuse_overwriting, replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and permissions")


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file_and_no_litter(tmp_path, error):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(type(error)) as caught, replacing(path) as partial:
        partial.write_text("half")
        raise error
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]
    assert isinstance(error, KeyboardInterrupt) or caught.value.filename == str(path)


@pytest.mark.parametrize("name", ["missing/out.csv", "."])
def test_an_impossible_output_is_named(tmp_path, name):
    with pytest.raises(OSError) as caught, replacing(tmp_path / name):
        pass
    assert caught.value.filename == str(tmp_path / name)


@posix
def test_links_and_permissions_stay(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o640)
    link.symlink_to(real)
    with replacing(link) as partial:
        partial.write_text("new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o640


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    with replacing(pipe) as partial:
        partial.write_text("rows")
    reader.join(10)
    assert received == ["rows"] and pipe.is_fifo()


@posix
def test_an_output_is_never_an_input_or_another_output(tmp_path):
    video = tmp_path / "in.mp4"
    video.touch()
    (tmp_path / "soft.mp4").symlink_to(video)
    (tmp_path / "hard.mp4").hardlink_to(video)
    for name in ("in.mp4", "soft.mp4", "hard.mp4", f"../{tmp_path.name}/in.mp4"):
        with pytest.raises(ValueError, match="overwrite the input"):
            refuse_overwriting([tmp_path / name], [video])
    with pytest.raises(ValueError, match="other output"):
        refuse_overwriting([tmp_path / "new.csv", f"{tmp_path}/./new.csv"], [video])
    refuse_overwriting([tmp_path / "a.csv", tmp_path / "b.csv"], [video, video])
