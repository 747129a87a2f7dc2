"""BD-BERT: the recipe that adapts a text encoder to a site's notes. See docs/models/bdbert.md."""
