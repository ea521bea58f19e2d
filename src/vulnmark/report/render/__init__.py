"""From the computed report to text, Markdown, CSV and the page."""
