"""SVG to PNG, with no browser."""

from pathlib import Path

_FONTS = Path(__file__).with_name("fonts")


def to_png(svg: str) -> bytes:
    """Render SVG as PNG at twice the size. System fonts draw the scripts that DejaVu Sans lacks."""
    from resvg_py import svg_to_bytes

    return svg_to_bytes(svg_string=svg, zoom=2, font_dirs=[str(_FONTS)])
