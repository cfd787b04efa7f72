"""Plots results.json: for each kernel, one point per matrix at its speedup over the baselines."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

TICKS = [0.5, 1, 2, 4, 8, 16, 32]
PLOTTED_TITLES = [
    "SpGEMM",
    "SpMV, planned, stored values",
    "SpMV, planned, random values",
    "SpMV, no plan",
    "Transposition",
    "Writing",
    "Reading",
    "AMG + CG",
]
POINT_COLOR = "#3572a5"
MEAN_COLOR = "#c2410c"


def main(results_path: str, output_path: str) -> None:
    results = json.loads(Path(results_path).read_text())
    tables = [table for table in results["tables"] if table["title"] in PLOTTED_TITLES]
    figure = Figure(figsize=(8, 1.2 + 0.55 * len(tables)), dpi=130, layout="constrained")
    axes = figure.subplots()
    for y, table in enumerate(tables):
        ratios = [row["ratio"] for row in table["rows"]]
        jittered_y = [y + (index % 5 - 2) * 0.06 for index in range(len(ratios))]
        axes.scatter(ratios, jittered_y, s=16, color=POINT_COLOR, alpha=0.65, linewidths=0)
        if mean := table["means"].get("ratio"):
            axes.plot([mean, mean], [y - 0.25, y + 0.25], color=MEAN_COLOR, linewidth=2)
            axes.text(mean, y - 0.28, f"{mean:.1f}×", color=MEAN_COLOR, ha="center", va="bottom")
    axes.set_xscale("log")
    x_min, x_max = axes.get_xlim()
    ticks = [tick for tick in TICKS if min(x_min, 0.9) <= tick <= x_max]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(1, color="gray", linewidth=1)
    axes.set_yticks(range(len(tables)), [table["title"] for table in tables])
    axes.set_ylim(len(tables) - 0.5, -0.8)
    axes.set_xlabel("Speedup over the fastest baseline: each matrix, and the geometric mean")
    axes.set_title(results["machine"], fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
