"""A report's format, chosen by its file name."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sdp_meta.variance.findings import Findings
from sdp_meta.variance.options import VarianceError


def report_writer(path: Path) -> Callable[[Findings], None]:
    """What writes findings to `path`. Ask before comparing, so that a wrong name does not waste the comparison."""
    render = _renderer(path)

    def write(findings: Findings) -> None:
        # Written in one go, since a Databricks volume allows no seeking.
        content = render(findings)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    return write


def _renderer(path: Path) -> Callable[[Findings], bytes]:
    if path.suffix.lower() in (".html", ".htm"):
        return _page
    if path.suffix.lower() != ".xlsx":
        raise VarianceError(f"A report's name must end in .xlsx or .html, and {path} does not.")
    if find_spec("xlsxwriter") is None:
        raise VarianceError("An Excel report needs XlsxWriter: run `pip install XlsxWriter`, or write .html instead.")
    from sdp_meta.variance.workbook import workbook

    return workbook


def _page(findings: Findings) -> bytes:
    templates = Environment(
        loader=PackageLoader("sdp_meta.variance"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(findings=findings).encode()
