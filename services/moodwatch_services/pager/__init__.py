"""Takes alerts to people and to the health record. See docs/paging.md."""
