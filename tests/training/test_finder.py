import cv2
import numpy as np
import pytest
from scenes import draw

from facecore.finder import Finder, FinderModel, views
from facecore.io.annotations import write_pts
from facecore_ext import image, network

torch = pytest.importorskip("torch")
pytest.importorskip("numba")

from facecore.training import augment  # noqa: E402
from facecore.training.__main__ import main  # noqa: E402
from facecore.training.networks import LAYERS, Network  # noqa: E402


@pytest.mark.parametrize(("name", "side", "planes"), [("face", 64, 1), ("matte", 80, 2)])
def test_an_exported_network_gives_what_pytorch_gives(name, side, planes):
    torch.manual_seed(0)
    trained, crops = Network(LAYERS[name], planes), torch.randn(8, side, side, planes)
    trained(crops)  # moves the norms' running statistics, so that folding them matters
    exported = trained.eval().export()
    runner = network.Runner(network.Weights(exported["layers"], exported["weights"], planes), side, side)
    runner.outputs[0][:] = crops[0]
    runner.run()
    for ours, theirs in zip(runner.outputs, trained(crops[:1]), strict=True):
        theirs = theirs[0].permute(1, 2, 0).detach().float().numpy()
        np.testing.assert_allclose(ours, theirs, atol=0.03 * np.abs(theirs).max())


def test_training_crops_are_standardised_as_tracking_crops_are():
    picture = np.random.default_rng(0).uniform(0, 255, (40, 40)).astype(np.float32)
    out = np.empty_like(picture)
    image.crop(picture, 0, 1, 1j, out, views.CONTRAST_FLOOR)
    augment.standardise(picture)
    np.testing.assert_allclose(picture, out, atol=1e-3)


def test_labels_follow_the_bulges():
    rng, points = np.random.default_rng(3), np.array([20 + 22j, 40 + 30j])
    for _ in range(10):
        field, moved = augment.bulges(points, 64, 30.0, 0, rng)
        shown = moved + field[moved.imag.round().astype(int), moved.real.round().astype(int)]
        np.testing.assert_allclose(shown, points, atol=0.25)


def test_a_finder_is_trained_from_a_folder_of_annotated_images_and_resumes(tmp_path, capsys):
    for name in ("faces", "walls"):
        (tmp_path / name).mkdir()
    for index in range(4):
        drawing = draw(yaw=8 * index)
        cv2.imwrite(str(tmp_path / "faces" / f"{index}.png"), drawing.frame)
        write_pts(tmp_path / "faces" / f"{index}.pts", drawing.points)
    cv2.imwrite(str(tmp_path / "walls" / "wall.png"), drawing.frame[:60, :60])
    arguments = ["finder", tmp_path / "faces", "--backgrounds", tmp_path / "walls", "--checkpoints", tmp_path / "kept"]
    arguments += ["--steps", "face=2", "eye=2", "mouth=2", "jaw=2", "detector=2", "-o"]
    main([*map(str, arguments), str(tmp_path / "first.npz")])
    assert capsys.readouterr().out.count("2/2") == 5
    main([*map(str, arguments), str(tmp_path / "again.npz")])
    assert capsys.readouterr().out == ""
    first, again = (np.load(tmp_path / name)["face_weights"] for name in ("first.npz", "again.npz"))
    assert (first == again).all()
    assert Finder(FinderModel.load(tmp_path / "first.npz"))(drawing.frame[:64, :64]) == []
