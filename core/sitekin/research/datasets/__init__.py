"""Labelled chips: the user's folders, a published dataset and a sample."""
