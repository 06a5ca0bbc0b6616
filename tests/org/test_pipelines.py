import random

import pytest

from engine.org.schema import PARTS, StageSpec
from engine.runs.casting import cast, parts
from engine.runs.pipelines import available, choose


@pytest.mark.parametrize(
    "brief",
    [
        "What does the update function do?",
        "how do I build and update it",
        "Can you explain how delete works?",
        "The cache: is it shared?",
        "Explain the retry logic",
        "Where is the config read",
        "Which runs first, build or test?",
        "What do insert, update and delete return?",
        "缓存在哪里？",
        "Why is it slow? " + "It was quick before. " * 20 + "What changed?",
    ],
)
def test_a_question_gets_an_answer(org, brief):
    assert choose(org(), brief, empty_workspace=False) == "answer"


@pytest.mark.parametrize(
    "brief",
    [
        "Can you fix the login bug?",
        "Could you please add a flag?",
        "Can you look at the parser and fix it?",
        "Can you speed up the importer?",
        "Why is it slow? Fix it.",
        "Why is it slow?\n- add an index",
        "Explain the crash and fix it",
        "If it is broken, fix it?",
        "When I save, it crashes",
        "Do the migration",
        "Issue list needs paging",
        "What I need is a parser. " + "It reads dates. " * 20,
    ],
)
def test_other_briefs_are_changes(org, brief):
    assert choose(org(), brief, empty_workspace=False) == "change"


@pytest.mark.parametrize(
    "brief, empty, full",
    [("Why?", False, "quick-answer"), ("Fix it", False, "code-change"), ("Make it", True, "product-build")],
)
def test_the_full_crew_is_chosen_if_wanted_or_if_the_org_has_its_own_version(org, brief, empty, full):
    assert choose(org(), brief, empty_workspace=empty) != full
    assert choose(org(), brief, empty_workspace=empty, wants_crew=True) == full
    own = org(f"pipelines: {{{full}: {{stages: [{{kind: build}}]}}}}")
    assert choose(own, brief, empty_workspace=empty) == full


def test_an_orgs_pipelines_add_to_and_replace_the_shipped_ones(org):
    pipelines = available(
        org("""
        pipelines:
          solo: {stages: [{kind: build}, {kind: build}, {kind: test, name: build-2}]}
          mine: {stages: [{kind: Review, mode: Review_Loop}]}
        """)
    )
    assert list(pipelines) == [*available(org()), "mine"]
    assert [stage.name for stage in pipelines["solo"].stages] == ["build", "build-3", "build-2"]
    assert [(stage.roles, stage.mode) for stage in pipelines["mine"].stages] == [
        (["reviewer"], "review-loop")
    ]
    assert len(available(org())["solo"].stages) == 1


@pytest.mark.parametrize("name", ["product-build", "code-change"])
def test_a_small_job_goes_from_intake_to_build_and_review(org, name):
    kept = [stage.name for stage in available(org())[name].stages if "small" not in stage.unless_tags]
    assert kept == ["intake", "build", "review"]


def test_parts_are_cast_from_titles(org):
    assert parts(
        org("""
        roles:
          - {name: Chief, manages: [cto, product-manager]}
          - {name: CTO, manages: [backend-engineer, qa-engineer, kim]}
          - {name: Product Manager, manages: [developer-relations]}
          - {name: Developer Relations, goal: Research what users ask}
          - {name: Backend Engineer}
          - {name: QA Engineer}
          - {name: Kim, goal: Keep the books}
        """)
    ) == {
        "lead": ["chief"],
        "architect": ["cto"],
        "researcher": ["developer-relations"],
        "designer": ["product-manager"],
        "builder": ["backend-engineer"],
        "reviewer": ["qa-engineer", "cto"],
        "tester": ["qa-engineer"],
    }


@pytest.mark.parametrize(
    ("roles", "builders", "reviewers"),
    [
        ("{name: 李}", ["李"], ["李"]),
        ("{name: a}, {name: b}", ["b"], ["a"]),
        ("{name: a}, {name: b, manages: [a, c]}, {name: c}", ["a", "c"], ["b"]),
        ("{name: a}, {name: Engineer, tools: [grep]}", ["a"], ["engineer"]),
        ("{name: Dev One}, {name: Dev Two}", ["dev-one", "dev-two"], ["dev-two"]),
        ("{name: a, plays: [builder, reviewer]}, {name: b, plays: reviewer}", ["a"], ["b", "a"]),
    ],
)
def test_work_is_reviewed_by_somebody_else_where_there_is_anybody(org, roles, builders, reviewers):
    players = parts(org(f"roles: [{roles}]"))
    assert (players["builder"], players["reviewer"]) == (builders, reviewers)


def test_parts_are_capped_and_named_seats_are_not(org):
    builders = "".join(f"- {{name: b{n}, plays: builder}}\n" for n in range(60))
    crew = org(f"roles:\n{builders}- {{name: r, plays: reviewer}}")

    def seats(kind, *roles, mode="parallel"):
        return cast(crew, StageSpec(kind=kind, roles=list(roles), mode=mode))

    assert seats("build") == ["b0", "b1", "b2", "b3"]
    assert seats("build", mode="single") == ["b0"]
    assert seats("workshop", "Builder", "reviewer") == ["b0", "b1", "r"]
    assert seats("review", "reviewer", "B9", "b8", "b7", "b6", "b9") == ["r", "b9", "b8", "b7", "b6"]


def test_every_shipped_stage_has_a_cast_in_any_org(org):
    for seed in range(60):
        rng, roles = random.Random(seed), [{"name": "Boss", "kind": "human"}]
        for number in range(rng.randint(1, 9)):
            title = rng.choice(["Engineer", "QA", "CTO", "Designer", "Ольга"])
            roles.append({"name": f"{title} {number}", "plays": rng.sample(PARTS, rng.choice([0, 0, 2]))})
            rng.choice(roles[:-1]).setdefault("manages", []).append(roles[-1]["name"])
        crew = org(f"roles: {roles}")
        for stage in available(crew)["product-build"].stages:
            seats = cast(crew, stage)
            assert 1 <= len(seats) == len(set(seats)) <= (1 if stage.mode == "single" else 4)
            assert "boss" not in seats
