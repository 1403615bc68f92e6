"""Sphinx settings. `sphinx-build -W docs docs/_build` needs no network.

COUNTCLASS_DATA_DIR
    If set, the tutorials are run, on the data sets in that folder; any that it lacks are downloaded.
COUNTCLASS_DOCS_ONLINE
    If set, names from other libraries link to their documentation.
"""

import os
import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging

import countclass

project = "countclass"
author = project_copyright = "The countclass developers"
version = release = countclass.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates", "jupyter_execute", "**/.ipynb_checkpoints"]
html_theme = "furo"
html_title = project

myst_enable_extensions = ["amsmath", "colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3

default_role = "literal"
autodoc_typehints = "none"
autosummary_ignore_module_all = False
napoleon_google_docstring = False
# Returns is prose or a list of slots, not a type; one entry of Attributes may name several.
napoleon_custom_sections = ["Returns", ("Attributes", "params_style")]

# Sphinx reads only what is under docs/. Stale copies and API pages would outlive a renamed file or function.
_docs = Path(__file__).parent
for _made in ("generated", "tutorials"):
    shutil.rmtree(_docs / _made, ignore_errors=True)
shutil.copytree(_docs.parent / "tutorials", _docs / "tutorials")

nb_execution_mode = "force" if os.environ.get("COUNTCLASS_DATA_DIR") else "off"
nb_execution_timeout = 300
nb_execution_raise_on_error = True
nb_output_stderr = "remove"

if os.environ.get("COUNTCLASS_DOCS_ONLINE"):
    extensions.append("sphinx.ext.intersphinx")
    autodoc_typehints = "description"
    intersphinx_mapping = {
        "anndata": ("https://anndata.readthedocs.io/en/stable/", None),
        "matplotlib": ("https://matplotlib.org/stable/", None),
        "numpy": ("https://numpy.org/doc/stable/", None),
        "pandas": ("https://pandas.pydata.org/docs/", None),
        "python": ("https://docs.python.org/3/", None),
        "sklearn": ("https://scikit-learn.org/stable/", None),
    }


def _check_api_is_complete(app: Sphinx, env: BuildEnvironment) -> None:
    for namespace in countclass.__all__:
        module = getattr(countclass, namespace)
        for name in module.__all__:
            if callable(getattr(module, name)) and f"generated/{module.__name__}.{name}" not in env.found_docs:
                logging.getLogger(__name__).warning("%s.%s has no page in the API.", namespace, name)


def setup(app: Sphinx) -> None:
    """Warn about any public name that the API leaves out."""
    app.connect("env-check-consistency", _check_api_is_complete)
