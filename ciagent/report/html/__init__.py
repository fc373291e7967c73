"""Reports as HTML. A module here turns a result into a `Page`, which a file or the UI then frames.

Everything is drawn by the templates, which escape all text. The script only shows and hides.
"""
