"""Plane geometry: similarities, meshes, splines and the 68-point scheme."""
