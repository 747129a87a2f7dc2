"""The pages' charts, as geometry that templates/plot.html writes out as inline SVG."""
