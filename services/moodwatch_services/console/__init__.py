"""The care team's pages and their JSON API. See docs/reference/console.md."""
