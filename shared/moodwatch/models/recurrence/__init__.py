"""The risk of a new episode within twelve months, from the episode history. See docs/models/recurrence.md."""
