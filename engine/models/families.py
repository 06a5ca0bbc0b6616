"""What a model's id says about it."""

import re

from engine.org.schema import Tier

_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
# A gateway's short names for closed models, and the prefixes by which it routes to a paid host.
_HOSTED = re.compile(
    r"(claude|sonnet|opus|haiku|fable|gemini|grok|gpt)$|(sonnet|opus|haiku|fable)-\d"
    r"|ft:gpt-|chatgpt-|codex-mini|[a-z]+stral-[a-z]+-latest$|qwen[\d.]*-(max|plus|turbo)\b"
    r"|(openrouter|bedrock|azure|azure_ai|vertex_ai|groq|together_ai|fireworks_ai|xai)/",
    re.I,
)
_TIERS: dict[Tier, set[str]] = {
    "nano": {"nano"},
    "small": {"haiku", "mini", "luna", "flash", "lite", "small"},
    "strong": {"opus", "pro"},
    "max": {"fable", "mythos", "astra"},
}
NANO_BILLIONS = 5
_OUTPUT_CAPS = {
    r"gpt-4(-|$)|gpt-3\.5|claude-3-(haiku|sonnet|opus)": 4096,
    r"claude-3[-.]5|deepseek-chat": 8192,
    r"gpt-4o|gpt-5.*-chat": 16_384,
}


def claude_version(id: str) -> tuple[int, int]:
    """(0, 0) for anything but a Claude model."""
    match = _CLAUDE.search(id)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)


def is_reasoning_gpt(id: str) -> bool:
    return bool(re.match(r"(gpt-[5-9]|o\d)(?!.*-chat)", id))


def takes_effort(id: str) -> bool:
    """Whether it can be asked for a low effort, which the `pro` models refuse."""
    return claude_version(id) >= (4, 6) or (is_reasoning_gpt(id) and "-pro" not in id)


def vendor_id(id: str) -> str:
    """The vendor's own id for a model with closed weights that a gateway has renamed; "" for others."""
    match = re.search(
        r"(?:^|[/.])((?:claude|gemini|grok)-[a-z0-9.-]+|gpt-\d[a-z0-9.-]*|o\d(?:-[a-z0-9.-]+)?$)", id.lower()
    )
    if not match:
        return ""
    return re.sub(r"-v\d$", "", match[1].replace(".", "-")) if "claude" in match[1] else match[1]


def is_gpt(id: str) -> bool:
    return vendor_id(id).startswith(("gpt", "o"))


def is_hosted(id: str) -> bool:
    """Whether only a paid host can serve it, so that a local address must be a gateway to one."""
    return bool(vendor_id(id) or _HOSTED.match(id))


def infer_tier(id: str) -> Tier:
    """From the words that vendors name their sizes by, or from a count of parameters such as `8b`."""
    words = set(re.split(r"[^a-z]+", id.lower()))
    if tier := next((tier for tier, names in _TIERS.items() if words & names), None):
        return tier
    if 0 < (size := billions(id)) < 40:
        return "nano" if size < NANO_BILLIONS else "small"
    return "standard"


def billions(id: str) -> float:
    """The count of parameters that a name such as `qwen3:8b` gives, or 0."""
    size = re.search(r"(?<![a-z\d.])(\d+(?:\.\d+)?)b\b", id.lower())
    return float(size[1]) if size else 0


def output_cap(id: str) -> int | None:
    """The cap of those models that allow less than we would ask for."""
    return next((cap for pattern, cap in _OUTPUT_CAPS.items() if re.search(pattern, id)), None)
