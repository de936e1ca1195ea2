"""Renders a Result for terminals, Markdown, HTML, Excel and LaTeX."""
