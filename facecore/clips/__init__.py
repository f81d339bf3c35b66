"""Whole clips: tracking them, their recordings, enrolment and corpora."""
