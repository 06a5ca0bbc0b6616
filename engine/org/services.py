"""The org file's sections on what a crew connects to: models and MCP servers."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from engine.org.values import (
    Delay,
    Dollars,
    Many,
    Name,
    Positive,
    Seconds,
    Section,
    TierWord,
    Variables,
    Word,
    key,
    one_of,
)

ProviderType = Literal["anthropic", "openai", "openai-compatible", "cli-agent"]
Effort = Literal["", "none", "minimal", "low", "medium", "high", "xhigh", "max"]
CliMode = Literal["agent", "text"]
ToolCalls = Literal["auto", "native", "text"]
Transport = Literal["stdio", "http"]


def _address(text: str) -> str:
    if text and not re.match(r"https?://|\$\{", text, re.I):
        raise ValueError("an address starts with http:// or https://.")
    return text


Address = Annotated[Word, AfterValidator(_address)]


class Price(Section):
    input: Dollars = key(..., "USD per million input tokens.")
    output: Dollars = key(..., "USD per million output tokens.")
    cache_read: Dollars | None = key(None, "USD per million tokens read from the prompt cache.")
    cache_write: Dollars | None = key(None, "USD per million tokens written to the prompt cache.")


class Cooldowns(Section):
    rate_limit_seconds: Delay = key(60, "How long a key rests after a 429 that gives no `Retry-After`.")
    auth_seconds: Delay = key(300, "How long a key rests after a 401.")


class Cli(Section):
    agent: Word = key("", "The coding agent's name.")
    command: Many[str] = key(list, "The program and arguments that start any ACP agent.")
    mode: Annotated[CliMode, one_of(CliMode)] = key("agent", "Only `agent` is served.")
    env: Variables = key(dict, "Environment variables for the agent.", repr=False)
    timeout_seconds: Seconds = key(1800, "The longest that one job may take.")
    max_concurrent: Positive = key(2, "Jobs that may run at once.")


class Provider(Section):
    type: Annotated[ProviderType, one_of(ProviderType)] = key(
        "openai", "The wire format. `openai` is the Responses API, `openai-compatible` the Chat API."
    )
    model: Word = key("", "The model's id. Required, except for a `cli-agent`.")
    api_keys: Many[Word] = key(
        list, "Keys, used in rotation. Omitted, the usual variable, for the vendor's host.", repr=False
    )
    base_url: Address = key("", "The server's address, as the vendor's SDK takes it.")
    tier: TierWord | None = key(None, "How capable the model is, for the router.")
    price: Price | None = key(None, "The rates at the standard service tier. Overrides the price catalogue.")
    context_window: Positive | None = key(None, "The window in tokens. Overrides the catalogue.")
    max_output_tokens: Positive | None = key(
        None, "The cap on a reply. Omitted, the least of 32,000, the model's cap and a quarter of the window."
    )
    vision: bool | None = key(None, "Whether the model reads images.")
    tool_calls: Annotated[ToolCalls, one_of(ToolCalls)] = key(
        "auto", "How the model uses tools. With `auto`, one that does not call them gets the text protocol."
    )
    reasoning: bool = key(False, "Ask the model to think before it answers.")
    reasoning_effort: Annotated[Effort, one_of(Effort)] = key("", "How hard the model thinks.")
    reasoning_budget_tokens: Positive | None = key(None, "The thinking budget, for models that take one.")
    timeout_seconds: Seconds = key(600, "The longest that the server may be silent.")
    retry_seconds: Delay = key(
        600, "How long an overload, a rate limit or an outage is waited out before the work pauses."
    )
    cooldowns: Cooldowns = key(Cooldowns, "How long a refused key rests.")
    cli: Cli = key(Cli, "The outside coding agent of a `cli-agent` provider.")

    @property
    def sets_reasoning(self) -> bool:
        return bool(self.reasoning or self.reasoning_effort)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.type == "cli-agent":
            if not (self.cli.agent or self.cli.command):
                raise ValueError("a cli-agent needs 'cli.agent' or 'cli.command'.")
        elif not self.model:
            raise ValueError("'model' is required.")
        return self


class Providers(Section):
    unserved = ("embeddings", "sandbox", "llm_order")
    unserved_under = "providers."

    llm: dict[Name, Provider] = key(..., "The models, each under a key of your choice.", min_length=1)


class Annotations(Section):
    read_only: bool | None = key(None, "The tool changes nothing.")
    destructive: bool | None = key(None, "The tool may delete or overwrite.")
    idempotent: bool | None = key(None, "Calling it twice is the same as calling it once.")
    open_world: bool | None = key(None, "The tool reaches people or systems outside.")

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        spelled = {}
        for name, hint in value.items():
            plain = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().removesuffix("_hint")
            if plain in spelled:
                raise ValueError(f"{plain!r} is given twice, in different spellings.")
            spelled[plain if plain in cls.model_fields else name] = hint
        return spelled


class McpServer(Section):
    name: Name = key(..., "The server's name, as `tools` and `mcp_env` refer to it.")
    transport: Annotated[Transport, one_of(Transport)] = key(
        "stdio", "How to reach it. A server with only a `url` is `http`."
    )
    command: Word = key("", "The program that starts a `stdio` server.")
    args: Many[str] = key(list, "The program's arguments.")
    env: Variables = key(dict, "The program's environment variables.", repr=False)
    url: Address = key("", "The address of an `http` server.")
    headers: Variables = key(dict, "Headers sent to an `http` server.", repr=False)
    shared: bool = key(True, "If false, each seat that names it in `mcp_env` gets its own instance.")
    tool_prefix: Word = key("", "Put before each tool's name.")
    tool_annotations: dict[str, Annotations] = key(dict, "Overrides what the server says of a tool, by name.")
    startup_timeout_seconds: Seconds = key(120, "How long the server may take to start.")
    request_timeout_seconds: Seconds = key(300, "How long one tool call may take.")

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("url") and not value.get("command"):
            return {"transport": "http", **value}
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = "command" if self.transport == "stdio" else "url"
        if not getattr(self, needed):
            raise ValueError(f"{needed!r} is required when the transport is {self.transport}.")
        return self
