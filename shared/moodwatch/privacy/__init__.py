"""Best-effort de-identification of clinical notes. See docs/reference/notes.md."""
