"""Building the page as a tree, so that no text can become markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from pytest_paperlab.reports.figures import verdict_text
from pytest_paperlab.text import one_line, printable

Child = Element | str | None

_MOST_ITEMS = 50


def tag(name: str, *children: Child, **attributes: str | None) -> Element:
    """``tag("td.number.muted", "0.5", aria_label="half")``. None is left out."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(classes) or None
    element = Element(
        name,
        {k.replace("_", "-"): printable(v) for k, v in attributes.items() if v is not None},
    )
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child:
            element.text = (element.text or "") + printable(child)
    return element


def section(anchor: str, title: str, lead: str, *content: Child) -> Element:
    return tag(
        "section", tag("h2", title), tag("p.lead", lead) if lead else None, *content, id=anchor
    )


def table(kind: str, name: str, header: Sequence[Element], lines: Iterable[Element]) -> Element:
    """A table that scrolls sideways, by keyboard too, where the window is too narrow."""
    content = tag(f"table.{kind}", tag("thead", tag("tr", *header)), tag("tbody", *lines))
    return tag("div.scroll", content, tabindex="0", role="region", aria_label=name)


def row_heading(text: str, *more: Child) -> Element:
    return tag("th", one_line(text, 60), *more, scope="row")


def bullets(items: Sequence[str]) -> Element:
    shown = [one_line(item, 1000) for item in items[:_MOST_ITEMS]]
    if len(items) > len(shown):
        shown.append(f"and {len(items) - len(shown):,} more")
    return tag("ul", *(tag("li", item) for item in shown))


def badge(verdict: bool | None) -> Element:
    tone = {True: "good", False: "bad", None: "fair"}[verdict]
    return tag(f"span.badge.{tone}", verdict_text(verdict).capitalize())
