"""Takes alerts to people and to the health record. See docs/reference/paging.md."""
