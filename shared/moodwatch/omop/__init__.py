"""Turns an OMOP CDM 5.3 or 5.4 database into a study. See docs/reference/omop.md."""
