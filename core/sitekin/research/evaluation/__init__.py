"""Judging encoders on ground that they were not trained on."""
