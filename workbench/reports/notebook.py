"""Executes a template with papermill, and renders it as one HTML file that needs no network."""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jinja2 import DictLoader
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbconvert import HTMLExporter
from traitlets import default

from workbench.errors import WorkbenchError
from workbench.files import atomic, write_text

# The blocks that are emptied would load scripts from the network.
_PAGE = """
{%- extends 'lab/index.html.j2' -%}
{%- block html_head_js -%}{%- endblock html_head_js -%}
{%- block jupyter_widgets -%}{%- endblock jupyter_widgets -%}
{%- block html_head_js_mathjax -%}{%- endblock html_head_js_mathjax -%}
{%- block html_head_js_mermaidjs -%}{%- endblock html_head_js_mermaidjs -%}
{%- block extra_css -%}<style>main { max-width: 60em; margin: auto; }</style>{%- endblock -%}
"""


class _OwnPythonSpecs(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*command, "--log-level=ERROR"], language="python")


class OwnPython(AsyncKernelManager):
    """Starts this very Python, which a user's own `python3` kernelspec could otherwise shadow."""

    @default("kernel_spec_manager")
    def _own_specs(self) -> KernelSpecManager:
        return _OwnPythonSpecs()


def execute(template: Path, parameters: Mapping[str, Any], *, folder: Path | None = None) -> Any:
    """Return the executed notebook. It runs in `folder`, or in a scratch one."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            return papermill.execute_notebook(
                str(template),
                None,
                parameters=dict(parameters),
                kernel_name="python3",
                kernel_manager_class=OwnPython,
                progress_bar=False,
                resources={"metadata": {"path": str(folder or scratch)}},
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == "WorkbenchError":
                raise WorkbenchError(error.evalue) from None
            raise WorkbenchError(
                f"{template.name} failed in cell {error.exec_count}: {error.ename}: {error.evalue}"
            ) from None


def publish(notebook: Any, output: Path, title: str) -> None:
    """Write the page to `output`, and the executed notebook beside it."""
    notebook.metadata.pop("widgets", None)
    notebook.metadata["title"] = title
    exporter = HTMLExporter(
        extra_loaders=[DictLoader({"report.html.j2": _PAGE})],
        template_file="report.html.j2",
        embed_images=True,
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    page, _ = exporter.from_notebook_node(notebook)
    with atomic(output.with_suffix(".ipynb")) as scratch:
        nbformat.write(notebook, scratch)
    write_text(output, page)
