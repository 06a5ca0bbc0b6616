"""Lines between desks: the shortest way round the furniture, with the fewest bends."""

from heapq import heappop, heappush

from crewlet_tui.console.floor.canvas import OPPOSITE, STEPS, Lines, Point

Port = tuple[Point, int]  # a free cell beside a desk, and the direction in which the desk lies
_BEND, _WALL = 3, 4
_MOST_TRIED = 6000  # a line that is hard to find is left out, and the desk still says whom it talks to


def route(start: Port, end: Port, size: Point, blocked: set[Point], walls: Lines) -> Lines:
    queue: list[tuple[int, int, Point, int, Point | None]] = [(0, 0, start[0], OPPOSITE[start[1]], None)]
    came: dict[Point, tuple[Point | None, int]] = {}
    goal = end[0]
    while queue and len(came) < _MOST_TRIED:
        _, cost, at, heading, before = heappop(queue)
        if at in came:
            continue
        came[at] = before, heading
        if at == goal:
            return _traced(came, start, end)
        for direction, (dx, dy) in STEPS.items():
            x, y = step = at[0] + dx, at[1] + dy
            if 0 <= x < size[0] and 0 <= y < size[1] and step not in blocked and step not in came:
                spent = cost + 1 + _BEND * (direction != heading) + _WALL * (step in walls)
                heappush(queue, (spent + abs(goal[0] - x) + abs(goal[1] - y), spent, step, direction, at))
    return {}


def _traced(came: dict[Point, tuple[Point | None, int]], start: Port, end: Port) -> Lines:
    lines, at = dict([start, end]), end[0]
    while before := came[at][0]:
        heading = came[at][1]
        lines[at] |= OPPOSITE[heading]
        lines[before] = lines.get(before, 0) | heading
        at = before
    return lines
