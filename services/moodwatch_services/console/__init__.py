"""The care team's pages and their JSON API. See docs/console.md."""
