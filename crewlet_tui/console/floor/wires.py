"""Lines between desks: the shortest way round the furniture, with the fewest bends."""

from heapq import heappop, heappush

from crewlet_tui.console.floor.canvas import EAST, OPPOSITE, STEPS, WEST, Lines, Point

_BEND, _WALL = 3, 4
_MOST_TRIED = 6000  # a line that is hard to find is left out, and both desks still say who talks


def route(start: Point, end: Point, size: Point, blocked: set[Point], walls: Lines) -> Lines:
    """Both ends lie just left of a desk, and point at it."""
    queue: list[tuple[int, int, Point, int, Point | None]] = [(0, 0, start, WEST, None)]
    came: dict[Point, tuple[Point | None, int]] = {}
    while queue and len(came) < _MOST_TRIED:
        _, cost, at, heading, before = heappop(queue)
        if at in came:
            continue
        came[at] = before, heading
        if at == end:
            return _traced(came, start, end)
        for direction, (dx, dy) in STEPS.items():
            x, y = step = at[0] + dx, at[1] + dy
            if 0 <= x < size[0] and 0 <= y < size[1] and step not in blocked and step not in came:
                spent = cost + 1 + _BEND * (direction != heading) + _WALL * (step in walls)
                heappush(queue, (spent + abs(end[0] - x) + abs(end[1] - y), spent, step, direction, at))
    return {}


def _traced(came: dict[Point, tuple[Point | None, int]], start: Point, end: Point) -> Lines:
    lines, at = {start: EAST, end: EAST}, end
    while before := came[at][0]:
        heading = came[at][1]
        lines[at] |= OPPOSITE[heading]
        lines[before] = lines.get(before, 0) | heading
        at = before
    return lines
