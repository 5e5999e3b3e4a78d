"""Puts a table into a Markdown page, between the lines <!-- SECTION --> and <!-- end -->."""

import re


def replace_section(page: str, name: str, table: str) -> str:
    r"""Changes nothing outside the section, even if that is empty.

    >>> page = "<!-- a -->\n<!-- end -->\nProse\n<!-- b -->\nold\n<!-- end -->\n"
    >>> replace_section(page, "a", "new\n")
    '<!-- a -->\n\nnew\n\n<!-- end -->\nProse\n<!-- b -->\nold\n<!-- end -->\n'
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
    marks = list(re.finditer(r"^<!-- (\w+) -->$", page, re.MULTILINE))
    names = [mark[1] for mark in marks]
    if names.count(name) != 1 or names[names.index(name) + 1 :][:1] != ["end"]:
        raise ValueError(
            f"it needs one line <!-- {name} -->, with <!-- end --> as the next such line"
        )
    first, last = marks[names.index(name) :][:2]
    return f"{page[: first.end()]}\n\n{table}\n{page[last.start() :]}"
