"""Sphinx's settings. The site's pages are the project's own Markdown files and notebooks."""

import inspect
import shutil
from pathlib import Path

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import pglab

pglab.configure()  # the reference imports TensorFlow

project, release = "pglab", pglab.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/site/*.md", "notebooks/*.ipynb", "notebooks/*.md"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks are stored with their outputs
nb_render_markdown_format = "myst"
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False

html_theme, html_title = "furo", "pglab"
html_math_renderer = "mathml"
html_static_path, html_css_files = ["style.css"], ["style.css"]
html_show_copyright = html_copy_source = False

# The sidebar. A page that is missing from it fails the build.
CONTENTS = {
    "The course": ["notebooks/README", "notebooks/[0-9]*", "docs/glossary", "docs/teaching"],
    "The notes": ["docs/notes", "docs/experiment"],
    "The manual": [
        f"docs/{page}"
        for page in (
            *("agents", "families", "workbench", "own-environment", "own-agent", "experiments"),
            *("seeing-and-remembering", "scaling", "from-sb3", "extending"),
        )
    ],
    "Reference": ["docs/site/reference", "docs/formats", "docs/results", "CHANGELOG"],
}


def add_contents(app, page, source):
    """Here, and not in the README itself, which is also read as plain Markdown."""
    for caption, pages in CONTENTS.items() if page == root_doc else ():
        options = ["```{toctree}", ":hidden:", ":glob:", f":caption: {caption}"]
        source[0] += "\n".join(["\n", *options, *pages, "```"])


def write_equation(writer, node):
    """As MathML, which browsers draw by themselves, with no script or font to fetch."""
    is_block = isinstance(node, nodes.math_block)
    equation = tex2mathml(node.astext(), as_block=is_block)
    writer.body.append(f'<div class="equation">{equation}</div>' if is_block else equation)
    raise nodes.SkipNode


def is_left_out(app, kind, name, member, skip, options):
    """A method with nothing to say of itself. The reference still lists each class and setting."""
    return True if kind == "class" and inspect.isfunction(member) and not member.__doc__ else None


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, f"{app.config.root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.add_html_math_renderer("mathml", (write_equation, None), (write_equation, None))
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", is_left_out)
    app.connect("build-finished", add_index)
