"""Recipes for the files in `facecore/models`. Needs the `train` extra."""
