import re
from urllib.parse import unquote, urlsplit


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def test_relative_links_lead_to_a_file_and_a_heading(page, open_page):
    def resolves(link):
        name, _, fragment = unquote(link).partition("#")
        target = page.path.parent / name if name else page.path
        return target.exists() and (not fragment or fragment in map(anchor, open_page(target).headings))

    assert [link for link in page.links if not urlsplit(link).scheme and not resolves(link)] == []


def test_the_readme_links_to_every_page(page, open_page):
    readme = open_page("README.md")
    assert page.path in [readme.path, *(readme.path.parent / link for link in readme.links)]
