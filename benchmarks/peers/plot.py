"""Latency against leaves, as an SVG."""

import matplotlib
from matplotlib.figure import Figure

# Told apart by marker and dash too, as the two leafprobe lines coincide for hits.
LINES = {
    "best parent": {"color": "#6e7781", "marker": "s"},
    "horsies": {"color": "#d55e00", "marker": "^"},
    "leafprobe": {"color": "#0072b2", "marker": "o"},
    "sealed leafprobe": {"color": "#009e73", "marker": "D", "linestyle": "--", "markersize": 4},
}
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leafprobe",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def draw(sizes, curves, path):
    """`curves` holds microseconds for each size, by panel and line."""
    with matplotlib.rc_context(STYLE):
        # Its own white ground, since no one colour of text reads well on light and dark pages.
        figure = Figure(figsize=(8.5, 3.8), layout="constrained", facecolor="white")
        panels = figure.subplots(1, len(curves), sharey=True)
        for panel, (title, lines) in zip(panels, curves.items(), strict=True):
            for name, microseconds in lines.items():
                panel.loglog(sizes, microseconds, label=name, **LINES[name])
            panel.set(title=title, xlabel="leaves")
            panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
            panel.yaxis.set_major_formatter(_duration)
            panel.minorticks_off()
            panel.grid(axis="y", color="#e4e7eb")
        panels[0].set_ylabel("median latency")
        panels[0].set_ylim(bottom=min(90, panels[0].get_ylim()[0]))  # so that 100 µs shows
        handles, _ = panels[0].get_legend_handles_labels()
        figure.legend(handles=handles, loc="outside upper center", ncols=len(LINES), frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _duration(microseconds, _position):
    for unit, size in ("s", 1e6), ("ms", 1e3):
        if microseconds >= size:
            return f"{microseconds / size:g} {unit}"
    return f"{microseconds:g} µs"
