"""One HTML file that needs no network, from an executed notebook or from ready HTML."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

_HERE = Path(__file__).parent


def page(title: str, body: str, *, has_code: bool = False) -> str:
    """Return a whole page around some HTML."""
    pages = Environment(loader=FileSystemLoader(_HERE), autoescape=True)
    return pages.get_template("page.html.j2").render(title=title, body=body, has_code=has_code)


def notebook_page(notebook: Any, title: str, folder: Path) -> str:
    """Return a notebook as a page. The pictures that its text names are found from `folder`."""
    from nbconvert import HTMLExporter

    exporter = HTMLExporter(
        template_name="basic",
        extra_loaders=[FileSystemLoader(_HERE)],
        template_file="cells.html.j2",
        embed_images=True,
        exclude_anchor_links=True,
    )
    body, _ = exporter.from_notebook_node(notebook, {"metadata": {"path": str(folder)}})
    return page(title, body, has_code=True)
