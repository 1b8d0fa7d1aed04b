"""What the experiments behind the manual's charts share: their options, and how they save."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]


def read_options(parser: ArgumentParser, runs: Path, chart: Path) -> Namespace:
    """`parser`'s own options, and the shared ones. `runs` is where --redraw looks."""
    parser.add_argument("--replications", type=int, default=4)
    parser.add_argument("--chart", type=Path, default=chart, help="an SVG or PNG file")
    parser.add_argument("--redraw", action="store_true", help="use the last command's runs")
    options = parser.parse_args()
    if options.replications < 2:
        parser.error(f"--replications is {options.replications}; an interval needs 2 or more")
    if options.redraw and not runs.exists():
        parser.error("there are no runs to redraw; try without --redraw")
    return options


def save_chart(figure: Figure, path: Path) -> None:
    """In a plain style. The same runs give the same file."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    with rc_context({"svg.hashsalt": "chart", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
