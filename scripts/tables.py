"""Markdown tables of times and speedups."""

import math
import statistics
from dataclasses import dataclass, field


@dataclass
class TableRow:
    """The cells by column title. `speedups` holds the values of the columns that get a geometric mean."""

    cells: dict[str, str]
    speedups: dict[str, float] = field(default_factory=dict)

    def add_speedup(self, title: str, peer_time: float, our_time: float) -> None:
        """A time is infinite if that side did not converge."""
        if math.isfinite(peer_time) and math.isfinite(our_time):
            self.speedups[title] = peer_time / our_time
            self.cells[title] = f"{peer_time / our_time:.2f}x"
        else:
            self.cells[title] = "not converged"


def compute_mean_speedups(rows: list[TableRow]) -> dict[str, float]:
    """The geometric mean of each column in which every row has a speedup."""
    titles = [title for title in rows[0].speedups if all(title in row.speedups for row in rows)]
    return {title: statistics.geometric_mean(row.speedups[title] for row in rows) for title in titles}


def print_table(rows: list[TableRow]) -> None:
    titles = list(rows[0].cells)
    for cells in [titles, ["---"] * len(titles), *(list(row.cells.values()) for row in rows)]:
        print_table_line(cells)
    if means := compute_mean_speedups(rows):
        print_table_line(
            ["geometric mean", *(f"{means[title]:.2f}x" if title in means else "" for title in titles[1:])]
        )


def print_table_line(cells: list[str]) -> None:
    print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |", flush=True)
