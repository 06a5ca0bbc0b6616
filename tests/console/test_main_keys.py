from tests.support.console import console, screen_text, sees


async def test_help_lists_the_keys_and_says_why_one_is_unavailable(world):
    async with console(world) as (app, pilot):
        await pilot.press("?")
        await sees(app, "Everywhere", "Not now: There is no run yet.")
        await pilot.press("escape")
        assert "Everywhere" not in screen_text(app)
