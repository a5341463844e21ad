from importlib import metadata
from typing import Any

from sphinx.application import Sphinx

project = 'torch_geometric_hsal'
release = metadata.version(project)

extensions = ['myst_parser', 'sphinx.ext.autodoc', 'sphinx.ext.napoleon']
exclude_patterns = ['_build']
html_theme = 'furo'
html_show_copyright = False

default_role = 'code'
add_module_names = False
autodoc_default_options = {'members': True, 'member-order': 'bysource'}
autodoc_inherit_docstrings = False
autodoc_typehints = 'description'
autodoc_typehints_description_target = 'documented_params'
napoleon_custom_sections = ['Shapes']
napoleon_use_ivar = True

myst_enable_extensions = ['dollarmath']
myst_dmath_allow_digits = False
myst_heading_anchors = 3


def skip_tuple_fields(app: Sphinx, kind: str, name: str, member: Any, *_: Any) -> Any:
    """A named tuple's docstring describes its fields; their own only number them."""
    return str(member.__doc__).startswith('Alias for field number') or None


def setup(app: Sphinx) -> None:
    app.connect('autodoc-skip-member', skip_tuple_fields)
