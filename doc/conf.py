"""Sphinx settings. The site builds without the network."""

import re

import skpi

project = "skpi"
copyright = "the skpi developers"
release = skpi.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"

autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = "skpi"
html_show_sourcelink = False
html_theme_options = {"navigation_depth": 2, "show_toc_level": 2}


def escape_shapes(app, what, name, obj, options, lines):
    """Keep shapes such as (*y.shape, 2) and (n_features_in_,) from being markup."""
    for k, line in enumerate(lines):
        if "``" not in line and not line.lstrip().startswith((">>>", "...")):
            line = re.sub(r"( \(|, )\*(?=[\w.]+[,)])", r"\1\\*", line)
            lines[k] = re.sub(r"(?<=[a-z])_(?=,\)|, \w+\)|\))", r"\\_", line)


def setup(app):
    # After numpydoc, which runs at the default priority of 500.
    app.connect("autodoc-process-docstring", escape_shapes, priority=600)
