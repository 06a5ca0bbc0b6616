"""One life of an agent's process: started, prompted until the phase ends, and stopped."""

import asyncio
import re
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.core import ClientSideConnection

from engine.core.errors import Failure, Parked
from engine.core.events import Notice
from engine.core.tasks import detached
from engine.models import retries
from engine.models.catalogue import Model
from engine.org.variables import expand
from engine.turn.acp import reentry
from engine.turn.acp.bridge import LONGEST_LINE, Bridge
from engine.turn.acp.client import Client
from engine.turn.acp.stop import Stop
from engine.turn.acp.transcript import Transcript
from engine.turn.phase import ActivePhase
from engine.turn.prompt import fill
from engine.turn.rounds import FINISHING_CORRECTIVES
from engine.workspace.process import child_env, guarded
from engine.workspace.stderr import Stderr, silence

START_SECONDS = 120
CANCEL_SECONDS = 2  # for the agent to wind down before its process is ended
_ERROR_KINDS = {-32000: "auth", -32003: "rate_limit"}
_PASSING = re.compile(r"rate.limit|usage.limit|overloaded|too many requests", re.I)
_UNFINISHED = {"max_tokens": "was cut off at its output cap", "refusal": "declined the request"}


class Session:
    def __init__(
        self, phase: ActivePhase, model: Model, private: Path, clone: Path | None, approved: list[str]
    ) -> None:
        """`private` is a folder for this session alone. With no clone, the agent works in an empty one."""
        silence("acp", "mcp")
        self._phase = phase
        self._model = model
        self._services = services = phase.turn.services
        self._socket = private / "mcp"
        self._folder = clone or private.resolve() / "desk"
        self._log = services.store.path.with_name("agents") / f"{phase.record.id}.log"
        self._stderr = Stderr(self._log, services.secrets)
        self._stop = Stop()
        self._transcript = Transcript(phase, model)
        self._client = Client(phase, model, self._transcript, self._stop, self._folder, approved)
        self._bridge = Bridge(phase, self._transcript, self._stop, self._client)
        self._id = ""

    async def run(self, argv: list[str]) -> str:
        """Returns the phase's ending. However it ends, no process is left and what was said is kept."""
        halted = detached(self._watch_halt())
        try:
            async with self._bridge.open(self._socket) as tools:
                async with self._agent(argv) as (process, agent):
                    ending = await self._until_stopped(process, agent, tools)
                await self._bridge.drain()
        finally:
            halted.cancel()
            await self._keep()
            await reentry.interrupt(self._phase)
        if self._phase.record.ending == "submitted":
            await reentry.settle(self._phase)
            return "submitted"
        if not ending and self._stop.cause:
            raise self._stop.cause
        return ending

    async def _watch_halt(self) -> None:
        with self._stop.on_error():
            await self._phase.turn.halt.wait()

    @asynccontextmanager
    async def _agent(self, argv: list[str]) -> AsyncIterator[tuple[Process, ClientSideConnection]]:
        named = {name: expand(value) for name, value in self._model.provider.cli.env.items()}
        self._services.secrets.add_variables(named)
        for folder in (self._folder, self._log.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        async with self._stderr.pipe() as sink:
            process = await asyncio.create_subprocess_exec(
                *guarded(argv),
                stdin=PIPE,
                stdout=PIPE,
                stderr=sink,
                cwd=self._folder,
                env=child_env(self._services.secrets, named),
                limit=LONGEST_LINE,
            )
            sink.close()
            agent = acp.connect_to_agent(cast(acp.Client, self._client), process.stdin, process.stdout)
            try:
                yield process, agent
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
                try:
                    await process.wait()
                finally:
                    with suppress(ConnectionError):
                        await agent.close()

    async def _until_stopped(
        self, process: Process, agent: ClientSideConnection, tools: schema.McpServerStdio
    ) -> str:
        """The ending, or "" if the agent was stopped or failed."""
        talk: asyncio.Future[Any] = asyncio.create_task(self._talk(process, agent, tools))
        try:
            await asyncio.wait([talk, self._stop.signal], return_when=asyncio.FIRST_COMPLETED)
            return "" if self._stop.asked else talk.result()
        finally:
            self._stop.ask()
            try:
                if self._id and not talk.done():
                    with suppress(ConnectionError, TimeoutError):
                        async with asyncio.timeout(CANCEL_SECONDS):
                            await agent.cancel(session_id=self._id)
                            await asyncio.wait([talk])
            finally:
                talk.cancel()

    async def _talk(self, process: Process, agent: ClientSideConnection, tools: schema.McpServerStdio) -> str:
        try:
            return await self._converse(agent, await self._handshake(agent, tools))
        except ConnectionError:
            await self._stderr.drain()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), CANCEL_SECONDS)
            self._fail("error", f"ended in the middle of its work, with exit status {process.returncode}.")
        except acp.RequestError as error:
            passing = _PASSING.search(f"{error} {error.data}")
            kind = _ERROR_KINDS.get(error.code, "rate_limit" if passing else "error")
            remedy = " Sign in with the agent's own program, or name its key in `cli.env`." * (kind == "auth")
            self._fail(
                kind,
                f"reported an error: {str(error).rstrip('.')}{f' {error.data}' * bool(error.data)}.{remedy}",
            )
        except TimeoutError:
            self._fail("timeout", f"did not answer in ACP within {START_SECONDS} seconds of starting.")
        except Exception as error:
            if not self._stop.asked:
                self._stop.ask(error)
        return ""

    def _fail(self, kind: str, what: str) -> None:
        if not self._stop.asked:  # an agent may well answer our own stop with an error
            reason = f"The outside agent {self._model.key} {what}{self._stderr.tail}"
            reason = self._services.secrets.clean(reason)
            paused = Parked("provider", reason, until=time.time() + retries.PAUSE_SECONDS)
            self._stop.ask(paused if kind == "rate_limit" else Failure(kind, reason))

    async def _handshake(self, agent: ClientSideConnection, tools: schema.McpServerStdio) -> list[Any]:
        """Opens the session, and gives its first prompt."""
        self._transcript.expect_round()
        async with asyncio.timeout(START_SECONDS):
            hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            opened = await agent.new_session(
                cwd=str(self._folder), mcp_servers=[tools] if self._phase.surface.tools else []
            )
            self._id = opened.session_id
            if self._model.provider.model:
                await self._choose_model(agent, opened)
        prompt: list[Any] = [schema.TextContentBlock(type="text", text=await reentry.opening(self._phase))]
        takes = hello.agent_capabilities and hello.agent_capabilities.prompt_capabilities
        images = self._phase.conversation.messages[0].images
        if images and not (takes and takes.image):
            self._warn("reads no images, so it works without the attached ones.")
            return prompt
        return prompt + [
            schema.ImageContentBlock(type="image", data=i["data"], mime_type=i["media_type"]) for i in images
        ]

    async def _choose_model(self, agent: ClientSideConnection, opened: schema.NewSessionResponse) -> None:
        option = next((option for option in opened.config_options or () if option.category == "model"), None)
        if option:
            await agent.set_config_option(config_id=option.id, session_id=self._id, value=self._model.id)
        else:
            self._warn(f"offers no choice of model, so it uses its own and not {self._model.id}.")

    def _warn(self, what: str) -> None:
        self._services.bus.publish(Notice(f"The outside agent {self._model.key} {what}", "warning"))

    async def _converse(self, agent: ClientSideConnection, prompt: list[Any]) -> str:
        phase, closing, reminders = self._phase, self._phase.surface.closing, 0
        while not self._stop.asked:
            self._transcript.expect_round()
            reply = await agent.prompt(session_id=self._id, prompt=prompt)
            await self._bridge.drain()
            await self._keep()
            if reply.stop_reason in _UNFINISHED:
                self._fail(reply.stop_reason, f"{_UNFINISHED[reply.stop_reason]}.")
            if self._stop.asked:
                break
            if closing is None or reminders == FINISHING_CORRECTIVES:
                return "declined" if closing else "answered"
            reminder = phase.conversation.draft("corrective", fill("finishing", tool=closing.name))
            await phase.say([reminder])
            prompt, reminders = [schema.TextContentBlock(type="text", text=reminder.text)], reminders + 1
        return ""

    async def _keep(self) -> None:
        if closed := self._transcript.finish():
            await self._services.store.save(*closed)
