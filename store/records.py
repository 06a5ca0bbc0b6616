"""The record of work: Run → Stage → Turn → Phase → Round → ToolCall, and what hangs from them.

Times are Unix seconds, and 0 means "not yet". Money is whole nanodollars (see store.money).
A reference to another record is its id, or "" for none.
"""

import time
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from store.table import Record

Json = dict[str, Any]

RunStatus = Literal["running", "paused", "done", "failed", "cancelled"]
StageStatus = Literal["pending", "running", "done", "failed", "skipped"]
TurnStatus = Literal["queued", "running", "parked", "done", "skipped", "failed", "cancelled"]
PhaseKind = Literal["onboarding", "execute", "review", "worker", "judge", "summary"]
CallStatus = Literal["pending", "running", "ok", "error", "denied", "interrupted"]
ApprovalKind = Literal["spend", "shell", "mcp", "network", "question", "message"]
# own_tests: the work with the operator's tests put back. old_code: the snapshot with the run's tests.
CheckPurpose = Literal["baseline", "setup", "verify", "own_tests", "old_code"]
# project: the engine found it in the project's files. earlier: it worked in an earlier run.
Chooser = Literal["", "operator", "project", "earlier", "model"]
Obligation = Literal["none", "engine", "tool"]
MessageKind = Literal["task", "reopening", "note", "corrective", "repetition", "extension"]

OPEN: tuple[TurnStatus, ...] = ("queued", "running", "parked")
IS_OPEN = f"status IN {OPEN}"  # in SQL. The index `turns_open` serves only this very condition
UNANSWERED: tuple[CallStatus, ...] = ("pending", "running")


@dataclass(kw_only=True, slots=True)
class Run(Record):
    type: ClassVar[str] = "run"
    brief: str
    pipeline: str
    status: RunStatus = "running"
    paused_for: str = ""  # the kind of the Parked that stopped it
    outcome: str = ""
    error: str = ""  # why it failed, paused or was cancelled
    workspace: str = ""
    base: str = ""  # the snapshot's commit
    head: str = ""  # the merged work so far
    history: str = ""  # names the operator's commits and tags as they were at the snapshot
    limit: int = 0
    reopened: int = 0  # how often it has been resumed after failing or being cancelled
    soft_passed: bool = False
    verify: str = ""
    verify_by: Chooser = ""
    setup: str = ""
    setup_by: Chooser = ""
    share: list[str] = field(default_factory=list)  # in the workspace, or absolute
    env: list[str] = field(default_factory=list)  # variables that commands get, besides `workspace.env`
    verify_network: bool = False
    verification: Literal["verified", "tests_changed", "failed", "unverified"] = "unverified"
    evidence: Json = field(default_factory=dict)  # see engine.runs.evidence
    verdict: Literal["", "approve", "revise"] = ""
    objection: str = ""  # what a reviewer or a tester still holds against the work
    model: str = ""  # the provider key that the operator chose for every seat
    attempts: int = 0  # the candidates that the operator asked for; 0 leaves it to the engine
    candidates: list[Json] = field(default_factory=list)  # see engine.runs.attempts
    conversations: Json = field(default_factory=dict)  # by "kind/seat": {turn, commit}, the last that it saw
    tags: list[str] = field(default_factory=list)
    workstreams: list[Json] = field(default_factory=list)  # {owner, task}
    authors: dict[str, list[str]] = field(default_factory=dict)  # the files that each seat wrote
    attachments: list[Json] = field(default_factory=list)  # {name, id}; a Setting of that id holds it
    until: str = ""
    notes: list[str] = field(default_factory=list)  # what the operator said at a fork or a revision
    forked_from: str = ""
    origin: str = ""  # the tool call that started it, if a seat did
    job_of: str = ""  # the turn whose coding job this is
    item: str = ""
    applied: str = ""  # the commit whose changes are in the operator's files
    branch: str = ""
    created_at: float = field(default_factory=time.time)
    ended_at: float = 0


@dataclass(kw_only=True, slots=True)
class Stage(Record):
    """One step of a run, with its cast fixed when the run was created."""

    type: ClassVar[str] = "stage"
    run_id: str
    position: int
    name: str
    kind: str
    mode: str
    seats: list[str]
    spec: Json = field(default_factory=dict)  # the pipeline's entry for it
    status: StageStatus = "pending"
    summary: str = ""
    error: str = ""
    attempt: int = 1  # raised by a resume, to give its repairs and builds a fresh allowance
    base: str = ""
    commit: str = ""
    before: Json = field(default_factory=dict)  # what the run had decided when it began
    started_at: float = 0
    ended_at: float = 0


@dataclass(kw_only=True, slots=True)
class Artifact(Record):
    type: ClassVar[str] = "artifact"
    run_id: str
    stage_id: str
    kind: str
    title: str
    body: str
    path: str = ""  # set on the artifact of a written file
    edited: bool = False  # by the operator
    created_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Check(Record):
    """A command that the engine itself ran on a commit."""

    type: ClassVar[str] = "check"
    run_id: str
    stage_id: str
    purpose: CheckPurpose
    command: str
    chosen_by: str
    commit: str
    tree: str
    status: Literal["running", "passed", "failed", "denied", "interrupted"] = "running"
    exit_code: int | None = None
    output: str = ""
    tests: dict[str, str] = field(default_factory=dict)  # passed, failed or skipped, by name
    started_at: float = field(default_factory=time.time)
    seconds: float = 0


@dataclass(kw_only=True, slots=True)
class Turn(Record):
    type: ClassVar[str] = "turn"
    prefix: ClassVar[str] = "t"
    key: str  # stable, so that asking again finds this turn
    seat: str
    trigger: str  # stage, operator, external, ask, answer, assignment, mention or schedule
    title: str
    task: str
    reply: Obligation
    surface: str = ""  # where a `tool` reply is owed, if that is known
    run_id: str = ""
    stage_id: str = ""
    candidate: int = 0  # which attempt at the build it belongs to, if there are several
    sender: str = ""
    thread: str = ""
    depth: int = 0
    chain: list[str] = field(default_factory=list)
    audience: list[str] = field(default_factory=list)  # the seats it is talking to
    item: str = ""
    item_basis: str = ""
    status: TurnStatus = "queued"
    parked_for: str = ""
    error_kind: str = ""
    error: str = ""
    outcome: str = ""  # delivered, no_action, blocked or incomplete
    summary: str = ""
    artifact: str = ""
    submission: Json = field(default_factory=dict)
    route: Json = field(default_factory=dict)  # {chain, reason, tier, complexity}
    skills: list[str] = field(default_factory=list)
    first_iteration: int = 1  # where its caps count from
    base: str = ""
    commit: str = ""
    wrote: list[str] = field(default_factory=list)
    worked_seconds: float = 0
    created_at: float = field(default_factory=time.time)
    started_at: float = 0
    ended_at: float = 0


@dataclass(kw_only=True, slots=True)
class Phase(Record):
    """One conversation with a model."""

    type: ClassVar[str] = "phase"
    turn_id: str
    kind: PhaseKind
    iteration: int = 1
    title: str = ""
    host: str = ""  # a worker's `delegate` call, or the phase that a judge or summary serves
    continues: str = ""  # the phase whose conversation it goes on with
    text_protocol: bool = False
    status: Literal["open", "done", "failed"] = "open"
    system: str = ""
    outline: list[Json] = field(default_factory=list)  # {key, title, bytes, headed}, tiling `system`
    size: Json = field(default_factory=dict)  # the opening request's bytes, by part
    activated: list[str] = field(default_factory=list)
    loaded_skills: list[str] = field(default_factory=list)
    cap: int = 1
    ceiling: int = 1
    first_round: int = 1  # where its allowances count from
    grace: int = 0  # rounds allowed past the cap, only to read a finishing corrective
    ending: str = ""  # submitted, answered, exhausted, declined, repeating, restarted, or a worker's status
    submission: Json = field(default_factory=dict)
    decision: str = ""  # a review's or a judge's, or the engine's on an executor's work
    notes: str = ""
    fingerprint: str = ""  # of an executor's work, to tell when another iteration changed nothing
    error_kind: str = ""
    error: str = ""
    worked_seconds: float = 0
    started_at: float = field(default_factory=time.time)
    ended_at: float = 0


@dataclass(kw_only=True, slots=True)
class Message(Record):
    """Something said to the model. A `task` or a `reopening` starts a conversation."""

    type: ClassVar[str] = "message"
    turn_id: str
    phase_id: str
    before_round: int
    kind: MessageKind
    text: str
    outline: list[Json] = field(default_factory=list)
    images: list[Json] = field(default_factory=list)  # {media_type, data}
    created_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Round(Record):
    """One reply from a model. `input_tokens` includes both cache counts."""

    type: ClassVar[str] = "round"
    turn_id: str
    phase_id: str
    number: int
    text: str = ""
    reasoning: str = ""
    raw: list[Json] = field(default_factory=list)  # the vendor's blocks, verbatim
    wire: str = ""
    binding: str = ""
    provider: str = ""
    model: str = ""
    stop: str = "end"
    discarded: bool = False  # it did not finish, so it is never replayed and its calls never run
    attempts: list[str] = field(default_factory=list)  # what failed before this answer
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: int | None = None  # None: unpriced or external
    estimated: bool = False
    started_at: float = field(default_factory=time.time)
    seconds: float = 0


@dataclass(kw_only=True, slots=True)
class ToolCall(Record):
    type: ClassVar[str] = "tool_call"
    turn_id: str
    phase_id: str
    round: int
    call_id: str  # the vendor's
    name: str
    arguments: str  # as the model wrote them
    status: CallStatus = "pending"
    effect: str = ""  # see engine.tools.tool.Effect; "" if no tool answered
    origin: str = ""  # builtin, or mcp:<server>
    surface: str = ""  # where it delivers, if anywhere
    result: str = ""
    shown: str = ""  # what the model got, where that is less than `result`
    images: list[Json] = field(default_factory=list)
    diff: str = ""
    started_at: float = 0
    seconds: float = 0


@dataclass(kw_only=True, slots=True)
class Note(Record):
    type: ClassVar[str] = "note"
    prefix: ClassVar[str] = "n"
    turn_id: str
    run_id: str
    seat: str
    text: str
    status: Literal["queued", "read", "expired"] = "queued"
    phase_id: str = ""
    round: int = 0
    created_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Approval(Record):
    """One thing that needs the operator."""

    type: ClassVar[str] = "approval"
    prefix: ClassVar[str] = "a"
    key: str  # stable, so that a re-entered turn finds its answer
    kind: ApprovalKind
    subject: str  # exactly what is asked for: the command, the call, the question
    reason: str = ""
    like: str = ""  # what "yes to its like" would cover; "" if that is not on offer
    seat: str = ""
    run_id: str = ""
    turn_id: str = ""
    status: Literal["open", "approved", "denied", "withdrawn"] = "open"
    standing: bool = False  # the answer was "yes to its like"
    answer: str = ""
    created_at: float = field(default_factory=time.time)
    answered_at: float = 0


@dataclass(kw_only=True, slots=True)
class Charge(Record):
    """One attempt at a model call. Until it settles, `cost` and `tokens` are its worst case."""

    type: ClassVar[str] = "charge"
    prefix: ClassVar[str] = "c"
    seat: str
    run_id: str
    turn_id: str
    purpose: str
    slice: str
    provider: str
    model: str
    status: Literal["reserved", "settled", "estimated", "released"] = "reserved"
    cost: int | None = None  # None: unpriced
    tokens: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    created_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Setting(Record):
    """Something small that outlives the process, by name."""

    type: ClassVar[str] = "setting"
    value: Json
