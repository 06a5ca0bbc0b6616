from datetime import datetime, timedelta

import pytest

from engine.core.errors import Refused


@pytest.mark.parametrize(
    ("name", "handle"),
    [("Dr. Ada  O'Neil!", "dr-ada-o-neil"), ("Jose\u0301", "josé"), ("李 明", "李-明"), ("प्रिया", "प्रिया")],
)
def test_a_name_in_any_script_gives_a_handle(org, name, handle):
    assert list(org(f"roles:\n- name: {name}").seats) == [handle]


def test_a_seat_is_found_as_people_type_it(org):
    crew = org(
        "roles: [{name: Ben Okafor, handle: '@Ben'}, {name: Sam, handle: s1}, {name: Sam, handle: s2}]"
    )
    assert {crew.seat(ref).handle for ref in ("ben", "@BEN", " ben  okafor")} == {"ben"}
    with pytest.raises(Refused, match="Did you mean 'ben'"):
        crew.seat("bne")
    with pytest.raises(Refused, match="s1, s2"):
        crew.seat("sam")


def test_leads_cascade_and_manage_whom_nobody_else_does(org):
    crew = org("""
        units:
          - name: Eng
            lead: CTO
            roles: [{name: CTO}]
            children:
              - {name: Core, id: c, roles: [{name: a}, {name: b}]}
              - {name: Web, lead: w, roles: [{name: w}, {name: x}]}
        roles:
          - {name: Me, kind: human, manages: [pm, cto]}
          - {name: PM, manages: [b]}
          - {name: late, unit: C}
    """)
    assert list(crew.seats) == ["cto", "a", "b", "w", "x", "me", "pm", "late"]
    assert [seat.managers for seat in crew.agents] == [
        (m,) for m in ("me", "cto", "pm", "cto", "w", "me", "cto")
    ]
    core = crew.units["Core"]
    assert (core.parent, core.lead, core.seats) == ("Eng", "cto", ("a", "b", "late"))
    assert (crew.seats["late"].unit, crew.seats["late"].path) == ("Core", ("Eng", "Core"))
    assert crew.lead.handle == "cto"


def test_managing_a_unit_leaves_out_oneself_and_ones_own_managers(org):
    seats = org("""
        roles: [{name: pm, manages: [dev]}]
        units:
          - name: Team
            roles: [{name: boss, manages: [deputy]}, {name: deputy, manages: [team]}]
            children: [{name: Inner, roles: [{name: dev}]}]
    """).seats
    assert seats["deputy"].reports == ("dev",)
    assert seats["dev"].managers == ("pm", "deputy")


def test_the_zone_is_the_orgs_or_else_the_machines(org):
    noon = datetime(2026, 1, 15, 12)
    assert org("timezone: asia/tokyo").zone.utcoffset(noon) == timedelta(hours=9)
    assert org().zone.utcoffset(noon) == noon.astimezone().utcoffset()
