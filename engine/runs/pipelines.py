"""The pipelines that an org can run, and which one suits a brief."""

import re
from functools import cache
from pathlib import Path

from engine.org.chart import Org
from engine.org.document import Document
from engine.org.schema import Pipeline

CHANGE, ANSWER = "change", "answer"
_SHORT = 240
_CHANGE = (
    "(fix|refactor|rename|update|change|patch|tweak|adjust|upgrade|move|remove|delete|add|write|build|implement"
    "|create|make|replace|migrate|rewrite|convert|improve|optimi[sz]e|simplify|speed up|clean up|set up)"
)
_AUXILIARY = "(is|are|was|were|does|do|did|can|could|should|would|will|has|have)"
# "When I save, it crashes" and "Do the migration" open like questions and are none.
_OPENER = re.compile(
    rf"(please )?(what|why|how|who|which|is|are|does|can|could|should|explain|tell me"
    rf"|(when|where) {_AUXILIARY}|where's|do (i|we|you|they))\b"
)
# A change verb asks for a change where it starts a clause or follows "can you"; in "what does update do?" it
# does not, nor in "how do I build and update it?".
_REQUEST = re.compile(
    r"(^|[.?!:;] |\bplease |\bthen |\b(can|could|would|will) (you|we|someone)( [^.?!]{0,80} and)? "
    r"|^(explain|tell me) [^.?!]{0,200} and |^(if|when|once|since) [^.?!]{0,200}, )"
    rf"((please|just|also|quickly|and|help me|help) ){{0,3}}{_CHANGE}\b(?![-(_])"
)


@cache
def _shipped() -> dict[str, Pipeline]:
    document = Document()
    document.read(Path(__file__).with_suffix(".yaml").read_bytes())
    return {name: Pipeline.model_validate(body) for name, body in document.data.items()}


def available(org: Org) -> dict[str, Pipeline]:
    return _shipped() | org.file.pipelines


def choose(org: Org, brief: str, *, empty_workspace: bool, wants_crew: bool = False) -> str:
    """The smallest that suits the brief, unless the org has its own version of the full crew's."""
    question = _is_question(brief)
    full = "quick-answer" if question else full_crew(empty_workspace)
    return full if wants_crew or full in org.file.pipelines else ANSWER if question else CHANGE


def full_crew(empty_workspace: bool) -> str:
    return "product-build" if empty_workspace else "code-change"


def _is_question(brief: str) -> bool:
    text = " ".join(re.sub(r"\n[\s*-]*", ". ", brief.strip().casefold()).split())
    signs = [bool(_OPENER.match(text)), text.endswith(("?", "？", "؟"))]
    # A long brief often holds a question in passing, so it must look like one at both ends.
    return (any(signs) if len(text) < _SHORT else all(signs)) and not _REQUEST.search(text)
