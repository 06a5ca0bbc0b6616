"""Make the README's picture by playing the demo in the real console: python docs/picture.py"""

import asyncio
import os
import re
from pathlib import Path

from crewlet_tui import demo
from crewlet_tui.console.app import Console
from store.records import Approval, Round


async def main() -> None:
    with demo.launch(pace=0.3) as (launch, brief, options):
        os.environ["HOME"] = os.environ["XDG_CONFIG_HOME"] = str(launch.workspace.parent)
        app = Console(launch, brief, options)
        async with app.run_test(size=(160, 50)) as pilot:
            await app.ready.wait()
            invited, asked = asyncio.Event(), asyncio.Event()
            app.crew.bus.subscribe(
                lambda e: invited.set() if isinstance(e, Round) and "press s" in e.text else None
            )
            app.crew.bus.subscribe(lambda e: asked.set() if isinstance(e, Approval) else None)
            await invited.wait()
            note = await app.crew.steer("ben", "use semicolons, her spreadsheet expects them")
            await asked.wait()
            app.show_turn(note.turn_id, f"{note.turn_id}.e1.1")
            await pilot.pause(1)
            picture = app.export_screenshot(title="crewlet-tui", simplify=True)
    # With no font to fetch, the picture makes no outside request.
    Path(__file__).with_name("console.svg").write_text(re.sub(r"@font-face \{.*?\}", "", picture, flags=re.S))


asyncio.run(main())
