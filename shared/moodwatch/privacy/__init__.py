"""Best-effort de-identification of notes (docs/reference/notes.md), and whom a rejected record names."""
