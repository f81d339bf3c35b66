"""Video, frames, landmark files and versioned archives: arrays in and out."""
