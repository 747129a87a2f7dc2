"""Checks of the features on public data. See docs/real-data.md."""
