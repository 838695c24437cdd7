"""The built-in plugins. They register by entry point and import only the public API.

Each hook imports its objects when it is called, so discovery loads nothing heavy.
"""
