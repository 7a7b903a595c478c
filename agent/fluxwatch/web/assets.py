"""The files that the page and the report share. None of them refers to another host."""

import functools
import gzip
from importlib.resources import files

POLICY = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
    "style-src 'self' 'unsafe-inline'"  # Plotly styles its elements in place
)
CHART_LIBRARY = "plotly.min.js"
COMPONENTS = ("dom.js", "format.js", "charts.js", "components.js")
SERVED = ("index.html", "page.css", "page.js", CHART_LIBRARY, *COMPONENTS)


def read(name: str) -> bytes:
    if name == CHART_LIBRARY:
        # The file that `plotly.offline.get_plotlyjs` reads, without the imports that that takes.
        return (files("plotly") / "package_data" / name).read_bytes()
    return (files("fluxwatch.web") / "static" / name).read_bytes()


@functools.cache
def served(name: str) -> tuple[bytes, str]:
    """The content in gzip, and its type."""
    kind = name.rpartition(".")[2].replace("js", "javascript")
    return gzip.compress(read(name), 3, mtime=0), f"text/{kind}; charset=utf-8"
