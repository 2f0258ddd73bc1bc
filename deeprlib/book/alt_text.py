"""A Sphinx extension that gives each figure the alt text stored in its PNG."""

from pathlib import Path

from docutils import nodes
from PIL import Image
from sphinx.application import Sphinx


def _describe_images(app: Sphinx, doctree: nodes.document) -> None:
    for node in doctree.findall(nodes.image):
        path = Path(app.srcdir) / node["uri"]
        if "alt" not in node and path.suffix == ".png":
            with Image.open(path) as image:
                node["alt"] = image.info.get("Description", "")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", _describe_images, priority=900)  # after paths are resolved
    return {"parallel_read_safe": True}
