"""Facts and tables as wrapped text for a terminal, and as HTML for a notebook."""

import textwrap
from collections.abc import Iterable, Sequence
from html import escape

WIDTH = 80


def wrapped(text: str, first: str = "", indent: int = 0) -> str:
    """`first` starts the first line, and the others are indented."""
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def facts_as_text(facts: Sequence[tuple[str, str]]) -> str:
    indent = max([12, *(len(heading) + 2 for heading, _ in facts)])
    return "\n".join(wrapped(text, f"{heading}:".ljust(indent), indent) for heading, text in facts)


def _cell(tag: str, text: object) -> str:
    # A notebook would typeset what stands between two dollar signs, unless they are in different elements.
    content = escape(str(text)).replace("$", "<span>$</span>")
    return f'<{tag} style="text-align: left; vertical-align: top">{content}</{tag}>'


def as_html(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    """A table in which each row's first cell is its heading. All text is escaped."""
    head = f"<thead><tr>{''.join(_cell('th', name) for name in header)}</tr></thead>" if header else ""
    body = "".join(
        f"<tr>{_cell('th', first)}{''.join(_cell('td', text) for text in others)}</tr>"
        for first, *others in rows
    )
    return f"<table>{head}<tbody>{body}</tbody></table>"
