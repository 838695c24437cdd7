"""What is installed."""

from openeval.core.extensions.registry import Plugin
from openeval.store.session import Session


def plugins(session: Session) -> list[Plugin]:
    """List each installed plugin, with what it provides and what failed."""
    return session.registry.describe()
