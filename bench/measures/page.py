"""Puts a table into a Markdown page, between the lines <!-- SECTION --> and <!-- end -->."""

import re


def has_section(page: str, name: str) -> bool:
    return f"<!-- {name} -->" in page.splitlines()


def find_section(page: str, name: str) -> slice:
    marks = list(re.finditer(r"^<!-- (\w+) -->$", page, re.MULTILINE))
    names = [mark[1] for mark in marks]
    if names.count(name) != 1 or names[names.index(name) + 1 :][:1] != ["end"]:
        raise ValueError(
            f"it needs one line <!-- {name} -->, with <!-- end --> as the next such line"
        )
    first, last = marks[names.index(name) :][:2]
    return slice(first.end(), last.start())


def label_of(line: str) -> str:
    """The first cell of a row, or the first word of any other line."""
    return line.split("|")[1].strip() if line.startswith("|") else line.partition(" ")[0]


def keep_selection(old: str, table: str) -> str:
    r"""Those lines of the table that the page shows. An empty section gets them all.

    >>> keep_selection("\n| b | 1 |\n", "| a | 2 |\n| b | 3 |\n\nTimed here.\n")
    '| b | 3 |\n'
    >>> keep_selection("| b | 1 |\n\nTimed there.\n", "| a | 2 |\n| b | 3 |\n\nTimed here.\n")
    '| b | 3 |\n\nTimed here.\n'
    >>> keep_selection("| c | 1 |\n", "| a | 2 |\n")
    Traceback (most recent call last):
    ValueError: its row 'c' is not measured: rename or remove it
    """
    shown = {label_of(line) for line in old.splitlines() if line}
    lines = table.splitlines()
    if stale := shown - {label_of(line) for line in lines}:
        raise ValueError(f"its row '{min(stale)}' is not measured: rename or remove it")
    kept = (line for line in lines if not shown or not line or label_of(line) in shown)
    return "\n".join(kept).rstrip() + "\n"


def replace_section(page: str, name: str, table: str) -> str:
    r"""Changes nothing outside the section, even if that is empty.

    >>> page = "<!-- a -->\n<!-- end -->\nProse\n<!-- b -->\nnew 1\n<!-- end -->\n"
    >>> replace_section(page, "a", "new\n")
    '<!-- a -->\n\nnew\n\n<!-- end -->\nProse\n<!-- b -->\nnew 1\n<!-- end -->\n'
    >>> replace_section(page, "b", "new\n")
    '<!-- a -->\n<!-- end -->\nProse\n<!-- b -->\n\nnew\n\n<!-- end -->\n'

    A section that has lost its end does not borrow the next one's.

    >>> replace_section(page.replace("<!-- end -->\n", "", 1), "a", "new\n")
    Traceback (most recent call last):
    ValueError: it needs one line <!-- a -->, with <!-- end --> as the next such line
    >>> replace_section(page + page, "a", "new\n")
    Traceback (most recent call last):
    ValueError: it needs one line <!-- a -->, with <!-- end --> as the next such line
    """
    inside = find_section(page, name)
    return f"{page[: inside.start]}\n\n{keep_selection(page[inside], table)}\n{page[inside.stop :]}"
