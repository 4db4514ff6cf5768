"""The figure at the top of the manual's page. It is drawn from the tables on that page."""

import re

from matplotlib.figure import Figure

from benchmarks.page import PAGE

PICTURE = PAGE.parents[1] / "figures" / "benchmarks.svg"
#: The first word of each section's title, and its name in the legend.
SECTIONS = {"Eight": "classes", "Four": "regression", "Five": "with history", "Two": "with text"}
_CELL, _PEER = r"[^|]*\|", r" (?:tuned LightGBM|CatBoost)[^|]*\|"
_LOSS = re.compile(rf"\| (?:Log loss|RMSE), (?!all )([\w ]+) \|{_CELL}{_PEER}{_CELL} ([\d.]+) \|")


def draw():
    figure = Figure(figsize=(7, 5.2), layout="constrained")
    ax = figure.subplots()
    sections = {text.split()[0]: text for text in PAGE.read_text().split("\n## ")}
    for word, label in SECTIONS.items():
        changes = {name: 100 * (float(ratio) - 1) for name, ratio in _LOSS.findall(sections[word])}
        names = sorted(changes, key=changes.get)
        bars = ax.barh(names, [changes[name] for name in names], label=label)
        ax.bar_label(bars, fmt="{:+.1f}%", padding=3, fontsize=8)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.margins(x=0.12, y=0.01)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("Ringwise's loss against the better peer, in percent. Left is better.")
    ax.legend(frameon=False, loc="upper left")
    figure.savefig(PICTURE, metadata={"Date": None, "Creator": None})
