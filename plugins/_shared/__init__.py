"""Libraries that several families of built-ins use. None is a plugin."""
