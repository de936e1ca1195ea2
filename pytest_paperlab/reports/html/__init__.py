"""``report.html``: one file that needs no network. Only its row browser needs a script."""

from pytest_paperlab.reports.html.page import write_html

__all__ = ["write_html"]
