"""What the shipped pipelines spend: time beyond the model's, cache reads, calls and tokens."""

from contextlib import contextmanager

from benchmarks import harness, material

SHIPPED = ("product-build", "code-change", "quick-answer", "solo")
SPENT = "SELECT count(*), sum(tokens), 1.0 * sum(cache_read_tokens) / sum(input_tokens) FROM charges"
STARTS = {
    "in a new process": "SELECT created_at FROM runs",
    "once the SDK has loaded": "SELECT min(created_at) FROM charges",
}


@contextmanager
def finished(org, pipeline, settings):
    with harness.site(org) as site:
        material.project(site.workspace, files=200)
        site.cli("run", f"Add a note. {settings}", "--pipeline", pipeline)
        yield site


def critical_path(site):
    """The most model calls in any chain of turns of which each began after the one before had ended."""
    chains = []
    for began, ended, calls in site.rows(
        "SELECT started_at, ended_at, (SELECT count(*) FROM rounds WHERE turn_id = t.id)"
        " FROM turns t ORDER BY 1"
    ):
        chains.append((ended, calls + max((length for end, length in chains if end <= began), default=0)))
    return max(length for _, length in chains)


def rows():
    yield ["Measure", "Figure", "Target"]
    with harness.server("strict_server") as url:
        sample = harness.sample_crew(url)
        with finished(sample, "product-build", "DELAY=1") as site:
            model, ended = critical_path(site), site.value("SELECT ended_at FROM runs")
            for since, sql in STARTS.items():
                took = ended - site.value(sql)
                figure = f"{took:.1f} s for {model} s of model time: {took / model - 1:+.1%}"
                yield [f"`product-build` with one-second calls, {since}", figure, "+5%"]
        for kind in ("anthropic", "openai", "openai-compatible"):
            org = harness.crew(harness.provider(url if kind == "anthropic" else f"{url}/v1", "m", kind))
            with finished(org, "job", "READS=29") as site:
                [(calls, _, cached)] = site.rows(SPENT)
                yield [f"Cache share of a {calls}-round turn, `{kind}`", f"{cached:.1%}", "90%"]
        for pipeline in SHIPPED:
            with finished(sample, pipeline, "READS=6") as site:
                [(calls, _, cached)] = site.rows(SPENT)
                yield [f"Cache share of `{pipeline}`", f"{cached:.1%} over {calls} calls", ""]
        for pipeline in SHIPPED:
            figures = []
            for settings in ("", "SMALL=1"):
                with finished(sample, pipeline, settings) as site:
                    [(calls, tokens, _)] = site.rows(SPENT)
                    figures.append(f"{calls} calls, {tokens:,} tokens")
            yield [f"A trivial task in `{pipeline}`", "; tagged small, ".join(figures), ""]
