"""The run on view and its stages, under the header; and, in the demo, what to try next."""

from textual.content import Content
from textual.widget import Widget

from crewlet_tui.console.look import badge, spread, toned
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import one_line, sign, standing
from engine.runs import evidence
from store.records import Run, Stage

_LEAST_TITLE = 22


def _mark(stage: Stage, run: Run) -> Content:
    return toned([sign(run.status if stage.status == "running" else stage.status)])


def _named(stage: Stage, run: Run) -> Content:
    ink = {"running": "bold", "done": "", "failed": "$state-error"}.get(stage.status, "$muted")
    return Content.assemble((one_line(stage.name, 24), ink), " ", _mark(stage, run))


class RunBar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "RunBar { height: 1; padding: 0 1; background: $surface; }"

    def render(self) -> Content:
        view, width = console_of(self).main.view, self.size.width
        if view.run is None and console_of(self).main.keyless:
            return Content.styled("No run yet.", "$muted")
        if (run := view.run) is None:
            return Content.assemble(
                ("No run yet. ", "$muted"), ("b", "bold $primary"), (" starts one.", "$muted")
            )
        title = Content.assemble((f"#{run.id} ", "bold $primary"), (one_line(run.brief), "bold"))
        stages = sorted(view.stages.values(), key=lambda stage: stage.position)
        status = self._status(run)
        progress = Content("  ").join(_named(stage, run) for stage in stages)
        if progress.cell_length + status.cell_length + _LEAST_TITLE > width:
            here = ("running", "failed")
            marks = (" " + _named(s, run) + " " if s.status in here else _mark(s, run) for s in stages)
            progress = Content().join(marks)
        return spread(title, Content.assemble(" ", progress, status), width)

    def _status(self, run: Run) -> Content:
        scene = console_of(self).scene
        words = []
        if run.id in scene.pausing:
            words = [badge("paused", "pausing")]
        elif run.status != "running":
            words = [badge(standing(run))]
        elif any(
            scene.doing[t.id].until for t in scene.running if t.run_id == run.id and t.id in scene.doing
        ):
            words = [badge("paused", "waiting to retry")]
        elif check := next((check for check in scene.checks.values() if check.run_id == run.id), None):
            words = [badge("running", "setting up" if check.purpose == "setup" else "verifying")]
        if run.head != run.base and (run.status == "done" or (run.verification == "failed" and not words)):
            word = evidence.state(run.verification)
            words.append(badge(run.verification, word + " (model's command)" * _by_model(run)))
        return Content.assemble(("  │ ", "$line"), Content(" ").join(words)) if words else Content()


def _by_model(run: Run) -> bool:
    return run.verification == "verified" and run.verify_by == "model"


class DemoHint(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    DemoHint { height: 1; padding: 0 1; color: $state-needs; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def render(self) -> Content:
        app = console_of(self)
        run = app.main.view.run
        if app.scene.needs:
            hint = "The crew waits for you. Press [b]a[/] to go to the request, then [b]y[/]."
        elif run is None:
            hint = "A scripted crew works on a scratch project. Nothing here costs money."
        elif run.status == "running":
            hint = "Try [b]s[/] to steer the seat at work, or the arrows to pick another desk."
        elif run.applied:
            hint = "That was the demo. Press [b]g[/] to look round the other screens, or [b]q[/] to quit."
        elif run.status == "done":
            hint = (
                "Press [b]d[/] to read the diff and apply it. [b]\\[[/] and [b]][/] step through the turns."
            )
        else:
            hint = "Press [b]p[/] to set the run going again."
        return Content.from_markup(f"➜ {hint}")
