"""The checks of `moodwatch doctor`. They only read, and what they say names no patient and no secret."""
