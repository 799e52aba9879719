"""A griffe extension that uses each class's runtime docstring, as some are built at import."""

import inspect

import griffe


class RuntimeDocstrings(griffe.Extension):
    def on_class(self, *, cls, loader, **_):
        if cls.module.name == "_core":  # A stub also has classes that exist only for type checks.
            return
        if text := inspect.cleandoc(griffe.dynamic_import(cls.path).__doc__ or ""):
            parser, options = loader.docstring_parser, loader.docstring_options
            cls.docstring = griffe.Docstring(
                text, parent=cls, parser=parser, parser_options=options
            )
