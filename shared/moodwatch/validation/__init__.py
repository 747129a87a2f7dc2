"""Checks of the features on public data. See docs/models/real-data.md."""
