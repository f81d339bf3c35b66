"""Collect the models, and the modules that are imported by name: every kernel build and the lazy parts."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

datas = collect_data_files("facecore", subdir="models")
hiddenimports = collect_submodules("facecore_ext") + collect_submodules(
    "facecore", filter=lambda name: not name.startswith(("facecore.training", "facecore._pyinstaller"))
)
