"""The bridge from a RADAR-base installation. See docs/reference/radar-base.md."""
