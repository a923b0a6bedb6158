"""MkDocs hooks, so that the same pages read well in the repository and as a site."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

DOCS = Path(__file__).parent
LINK = re.compile(r"\]\((\.\./[^)#]+)[^)]*\)")


def on_config(config):
    """The navigation is the index: its headings, and the page that starts each row."""
    config.nav = [{"Contents": "index.md"}]
    for section in (DOCS / "index.md").read_text().split("\n## ")[1:]:
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\)", section, re.MULTILINE)
        config.nav.append({section.partition("\n")[0]: [{title: page} for title, page in rows]})


def outside(page, link):
    """The repository's file that a link names, unless it is missing or among the docs."""
    path = ((DOCS / page.src_uri).parent / link).resolve()
    return path.relative_to(DOCS.parent) if path.is_file() and not path.is_relative_to(DOCS) else None


def on_files(files, config):
    """Gives a page to each file outside the docs that they link to."""
    pages = files.documentation_pages()
    for path in {outside(page, link) for page in pages for link in LINK.findall(page.content_string)} - {
        None
    }:
        text = f"# `{path}`\n\n````\n{(DOCS.parent / path).read_text()}\n````\n"
        files.append(
            File.generated(config, f"source/{path}.md", content=text, inclusion=InclusionLevel.NOT_IN_NAV)
        )


def on_page_markdown(markdown, page, **_):
    def relink(link):
        path = outside(page.file, link[1])
        here = posixpath.dirname(page.file.src_uri) or "."
        return f"]({posixpath.relpath(f'source/{path}.md', here)})" if path else link[0]

    return markdown if page.file.generated_by else LINK.sub(relink, markdown)
