"""The face detector and the landmark networks, for inference only."""
