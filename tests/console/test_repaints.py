"""How often the console draws the crew's work."""

from tests.support.console import console


async def test_a_sooner_repaint_takes_the_place_of_a_later_one(world):
    async with console(world) as (app, _):
        for seconds in (90, 80, 70):
            app.repaint_soon(seconds)
        app.repaint()
        app.repaint_soon(60)
        app.repaint_soon(50)
        waiting = [timer._interval for timer in app.main._timers if timer._task and timer._interval >= 50]
        assert waiting == [50]
