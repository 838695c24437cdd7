"""Colours by role. The theme `auto` follows a page's `color-scheme`, so only a browser draws it."""

from openeval.core.errors import InputError, suggestion

_ROLES = {
    "paper": ("#ffffff", "#14171c"),
    "panel": ("#f3f5f8", "#1e232b"),
    "rule": ("#d9dee5", "#363d48"),
    "ink": ("#1a1f27", "#e9ecf1"),
    "muted": ("#59636f", "#9fa9b6"),
    "accent": ("#1f63c6", "#7db1fa"),
    "bar": ("#86b2ee", "#3468b0"),
    "lead": ("#e1ecfc", "#1c3150"),
    "heat0": ("#f1f6fd", "#1a2331"),
    "heat1": ("#cfe1f9", "#1f3a60"),
    "heat2": ("#98c0f2", "#2a5a9c"),
    "heat3": ("#2f6fc9", "#6ba3ee"),
    "heat4": ("#16437f", "#b5d3fb"),
    "series0": ("#0072b2", "#56b4e9"),
    "series1": ("#d55e00", "#f59547"),
    "series2": ("#008765", "#3fcf9f"),
    "series3": ("#b04c8a", "#e596c4"),
    "series4": ("#8f7000", "#e5d54a"),
    "series5": ("#5b4bb5", "#ada1f7"),
    "series6": ("#454d57", "#c9d0d9"),
}
SERIES_COLOURS = sum(role.startswith("series") for role in _ROLES)
_THEMES = {
    "light": {role: light for role, (light, _) in _ROLES.items()},
    "dark": {role: dark for role, (_, dark) in _ROLES.items()},
    "auto": {role: f"light-dark({light},{dark})" for role, (light, dark) in _ROLES.items()},
}


def colours(theme: str) -> dict[str, str]:
    """Return a theme's colours by role."""
    if theme not in _THEMES:
        raise InputError(f"There is no theme '{theme}'. {suggestion(theme, ['light', 'dark'])}")
    return _THEMES[theme]
