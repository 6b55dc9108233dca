#!/usr/bin/env python3
"""Draw the last column of the figures page's tables of queries: chart.py docs/performance.md CHART.png"""

import re
import sys
from pathlib import Path

from matplotlib import pyplot

WIN, LOSS = "#2a7f62", "#c8553d"
TICKS = [0.1, 0.3, 1, 3, 10]


def ratios(page: str) -> dict[str, dict[str, float]]:
    """For each heading, the best peer's time over Charcloth's, by query."""
    sections = re.findall(r"^#+ (.+)\n((?:(?!#).*\n)*)", page, re.MULTILINE)
    rows = {title: re.findall(r"^\| `(\w+)` \|.*\| ([\d.]+) \|$", text, re.MULTILINE) for title, text in sections}
    return {title: {name: float(ratio) for name, ratio in found} for title, found in rows.items() if len(found) > 1}


def main(page: str, chart: str) -> None:
    suites = ratios(Path(page).read_text())
    figure, panels = pyplot.subplots(1, len(suites), figsize=(3.2 * len(suites), 5), sharex=True, layout="constrained")
    for panel, (title, queries) in zip(panels, suites.items()):
        colours = [WIN if ratio >= 1 else LOSS for ratio in queries.values()]
        panel.barh(list(queries), [ratio - 1 for ratio in queries.values()], left=1, color=colours)
        panel.set(title=title.removesuffix(", ms"), xscale="log", ylim=(max(map(len, suites.values())), -1))
        panel.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        panel.minorticks_off()
        panel.axvline(1, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Times as fast as the best of Polars, DuckDB and DataFusion's MemTable on that query")
    figure.savefig(chart, dpi=90)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
