"""A workflow's steps as a graph that flows downwards, one layer of steps after another.

Positions are shares of the width, so that the graph fits any screen and its text keeps its size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from oncegate.usecases.workflows.progress import StepProgress

STEP_WIDTH, LINE_WIDTH = 6, 1
"""The style sheet gives the cells of a layer the same proportions."""


@dataclass(frozen=True, slots=True)
class Cell:
    name: str
    step: StepProgress | None
    """None where the line from the step *name* only passes through, to a lower layer."""


@dataclass(frozen=True, slots=True)
class Layer:
    cells: Sequence[Cell]
    edges: Sequence[tuple[float, float]]
    """The lines that lead into it, from a position in the layer above to one in this."""


def layers(steps: Sequence[StepProgress]) -> list[Layer]:
    """*steps* has each step after those that it waits for."""
    depth: dict[str, int] = {}
    reach: dict[str, int] = {}  # the lowest layer that a step's line leads to
    for each in steps:
        depth[each.name] = max((depth[name] + 1 for name in each.step.after), default=0)
        for name in each.step.after:
            reach[name] = max(reach.get(name, 0), depth[each.name])
    found: list[Layer] = []
    above: dict[str, float] = {}
    for level in range(max(depth.values(), default=-1) + 1):
        cells = [Cell(each.name, each) for each in steps if depth[each.name] == level]
        cells += [Cell(name, None) for name in above if reach.get(name, 0) > level]
        sources = {cell.name: [above[name] for name in _sources(cell)] for cell in cells}
        # A cell that sits below the middle of its sources makes few lines cross.
        cells.sort(key=lambda cell: mean(sources[cell.name] or [0]))
        above = _positions(cells)
        edges = [(start, above[name]) for name, starts in sources.items() for start in starts]
        found.append(Layer(cells, edges))
    return found


def _sources(cell: Cell) -> Sequence[str]:
    return cell.step.step.after if cell.step else [cell.name]


def _positions(cells: Sequence[Cell]) -> dict[str, float]:
    """The middle of each, in percent."""
    widths = {cell.name: STEP_WIDTH if cell.step else LINE_WIDTH for cell in cells}
    total, left, found = sum(widths.values()), 0, {}
    for name, width in widths.items():
        found[name] = round(100 * (left + width / 2) / total, 3)
        left += width
    return found
