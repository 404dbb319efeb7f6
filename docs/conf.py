import skda

project = "skda"
release = version = skda.__version__
author = "the skda developers"
copyright = f"2027, {author}"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
# Wide enough for a line of 110 characters of code.
html_theme_options = {"page_width": "1220px", "body_max_width": "none", "code_font_size": "13px"}
