"""Best-effort de-identification of clinical notes. See docs/notes.md."""
