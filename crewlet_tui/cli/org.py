"""`check`, `init` and `schema`: the org file. None of them uses the network."""

import json
import shlex
from pathlib import Path

from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.launch import SAMPLE_ORG
from crewlet_tui.wording import counted, joined
from engine.core.errors import Refused
from engine.models import access, families
from engine.org.chart import Org
from engine.org.schema import OrgFile
from engine.runs import casting, pipelines
from engine.tools.skills import Library
from store.records import Json


def check(out: Output, place: Place) -> None:
    org = place.org
    folder = f"{org.path.parent}/"  # left out, so that a copy of the file elsewhere gives the same result
    notices = [notice.replace(folder, "") for notice in (*org.notices, *Library.load(org).problems)]
    parts, models, names = casting.parts(org), _models(org), list(pipelines.available(org))
    seats = [
        {"handle": seat.handle, "name": seat.name, "kind": seat.kind, "unit": seat.unit or None}
        for seat in org.seats.values()
    ]
    out.data(
        {
            "name": org.name,
            "seats": seats,
            "pipelines": names,
            "notices": notices,
            "casting": parts,
            "models": models,
        }
    )
    out.say(f"✓ {org.name}: {counted(len(seats), 'seat')}, {counted(len(org.units), 'unit')}\n", "green")
    _say_chart(out, org, parts)
    out.say()
    keys = [access.needed_variables(entry) for entry in org.file.providers.llm.values()]
    rows = [
        [*model.values(), f"skipped: set {' or '.join(lacking)}" if lacking else "ready"]
        for model, lacking in zip(models, keys, strict=True)
    ]
    out.table([["PROVIDER", "TYPE", "MODEL", "TIER", "STATE"], *rows])
    out.say()
    stages = [
        [name, " → ".join(s.name for s in one.stages)] for name, one in pipelines.available(org).items()
    ]
    out.table([["PIPELINE", "STAGES"], *stages])
    for notice in notices:
        out.say(f"\n! {indented(notice, '  ').lstrip()}", "yellow")


def _models(org: Org) -> list[Json]:
    return [
        {
            "key": key,
            "type": entry.type,
            "model": entry.model or entry.cli.agent,
            "tier": entry.tier or families.infer_tier(entry.model),
        }
        for key, entry in org.file.providers.llm.items()
    ]


def _say_chart(out: Output, org: Org, parts: dict[str, list[str]]) -> None:
    rows = [
        [
            f"@{seat.handle}",
            seat.name,
            " / ".join(seat.path),
            ", ".join(f"@{manager}" for manager in seat.managers),
            joined(
                seat.kind == "human" and "human", *(p for p, cast in parts.items() if seat.handle in cast)
            ),
        ]
        for seat in org.seats.values()
    ]
    out.table([["SEAT", "NAME", "UNIT", "REPORTS TO", "PLAYS"], *rows])


def init(out: Output, file: Path, ollama: bool) -> None:
    template = SAMPLE_ORG.with_name("ollama.yaml") if ollama else SAMPLE_ORG
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("xb") as new:
            new.write(template.read_bytes())
    except FileExistsError:
        raise Refused(f"{file} already exists, and has been left as it is. Name another file.") from None
    out.data({"file": str(file)})
    name = shlex.quote(str(file))
    out.say(f"Wrote {file}.\n\nTry its models: crewlet-tui doctor {name}\nOpen it: crewlet-tui {name}")


def schema(out: Output) -> None:
    out.document(json.dumps(OrgFile.model_json_schema(), indent=2).encode() + b"\n")
