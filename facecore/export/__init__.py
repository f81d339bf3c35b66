"""CSV, ELAN, .pose, streams, overlays and plots, from plain arrays."""
