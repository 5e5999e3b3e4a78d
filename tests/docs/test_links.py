"""Every link between the project's Markdown pages leads to a file, and to a heading in it."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

pytestmark = pytest.mark.suite("check")

SOURCE = Path(__file__).resolve().parents[2]
FOLDERS = "bench docs examples include packaging scripts src tests topology"
PAGES = sorted(
    [*SOURCE.glob("*.md"), *(p for name in FOLDERS.split() for p in SOURCE.glob(f"{name}/**/*.md"))]
)


def prose_of(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors_of(page: Path) -> Iterator[str]:
    """As GitHub makes them. A repeated heading gets a number."""
    seen: Counter[str] = Counter()
    for heading in re.findall(r"(?m)^#+ +(.*)", prose_of(page)):
        text = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = re.sub(r"[^\w -]", "", text).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?![a-z]+:)([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SOURCE)))
def test_links_resolve(page: Path) -> None:
    assert not list(broken_links(page))


def test_missing_file_and_missing_heading_are_found(tmp_path: Path) -> None:
    page = tmp_path / "a.md"
    page.write_text("# NCCL's `file`\n[1](#nccls-file) [2](a.md#gone) [3](b.md) [4](https://c)\n")
    assert list(broken_links(page)) == ["a.md#gone", "b.md"]


def test_index_lists_every_page() -> None:
    index = (SOURCE / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    pages = [page.name for page in SOURCE.glob("docs/*.md")]
    assert pages and not [name for name in pages if f"](docs/{name})" not in index]
