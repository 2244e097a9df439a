"""Render a Vega-Lite spec as SVG, without a browser or a network."""

from typing import Any

lazy import vl_convert

# Text and axes inherit the page's colour, so one SVG works in light and dark themes.
_TEXT_COLOUR = "currentColor"
_SVG_CONFIG = {
    "background": "transparent",
    "font": "Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "title": {"color": _TEXT_COLOUR, "anchor": "start", "fontSize": 14},
    "legend": {"labelColor": _TEXT_COLOUR, "titleColor": _TEXT_COLOUR, "labelFontSize": 12},
    "axis": {
        **dict.fromkeys(["labelColor", "titleColor", "gridColor"], _TEXT_COLOUR),
        **{"gridOpacity": 0.12, "domain": False, "ticks": False, "labelPadding": 6},
        **{"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"},
    },
}


def render_svg(spec: dict[str, Any]) -> str:
    sized_spec = {**spec, "width": 400, "autosize": {"type": "fit-x", "contains": "padding"}}
    return vl_convert.vegalite_to_svg({**sized_spec, "config": _SVG_CONFIG}, allowed_base_urls=[])
