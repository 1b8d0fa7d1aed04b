"""The manual's pages, as Markdown reads them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """Each fenced block's language, the rest of its first line, and its text."""
    fences = [token for token in tokens(page) if token.type == "fence"]
    return [(*fence.info.partition(" ")[::2], fence.content) for fence in fences]


def commands(block):
    return [line for line in block.replace("\\\n", " ").splitlines() if line.strip()]
