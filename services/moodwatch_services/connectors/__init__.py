"""Brings in data from other systems."""
