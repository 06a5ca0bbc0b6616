"""Addressing mail. Nothing here commits: the caller does, together with whatever caused the mail."""

import re
from dataclasses import dataclass

from engine.core.errors import Refused
from engine.core.needs import Ask
from engine.office.text import who
from engine.org.chart import Org
from engine.runs.options import checked_text
from engine.turn.active import Services
from store.office import OPERATOR, Comment, Mail
from store.records import Approval, Turn
from store.table import Record

MOST_SENT = 20  # by one turn
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.S)
_CALLS = {"ask": "asks", "assignment": "has assigned work to", "mention": "has mentioned"}


def author(by: Turn | None) -> str:
    """Throughout the office, `by` is the turn that acts, or None for the operator."""
    return by.seat if by else OPERATOR


def mentioned(org: Org, text: str) -> list[str]:
    """The seats that the text names with an @, outside code and addresses."""
    handles = "|".join(map(re.escape, sorted(org.seats, key=len, reverse=True)))
    found = re.findall(rf"(?<![a-z0-9_./@-])@({handles})(?![./-]?[a-z0-9_])", _CODE.sub(" ", text).lower())
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Post:
    services: Services

    async def address(self, by: Turn | None, mail: Mail) -> list[Record]:
        """The records that send a draft. Nobody wakes themselves, and a person reads it in Needs you."""
        store, seat = self.services.store, self.services.org().seats[mail.seat]
        if mail.seat == author(by) or (seat.kind == "human" and by is None):
            return []
        mail.id = await store.new_id(Mail)
        if by:
            [(sent,)] = await store.rows("SELECT count(*) FROM mails WHERE from_turn = ?", by.id)
            if sent >= MOST_SENT:
                raise Refused(f"This turn has woken colleagues {sent} times, which is the limit. Finish it.")
            mail.sender, mail.from_turn = by.seat, by.id
            mail.depth, mail.chain = by.depth + 1, [*by.chain, by.seat]
        if seat.kind == "agent":
            return [mail]
        ask = Ask("message", mail.text, f"{who(mail.sender)} {_CALLS[mail.trigger]} {seat.name}.")
        request = await self.services.needs.draft(mail.id, ask, seat=mail.sender, turn_id=mail.from_turn)
        mail.status, mail.approval_id = "taken", request.id
        return [mail, request]

    async def comment(self, by: Turn | None, subject: str, body: str) -> Comment:
        store = self.services.store
        body = store.scrub(checked_text(body, "comment"))
        if by and await store.last(Comment, "turn_id = ? AND subject = ? AND body = ?", by.id, subject, body):
            raise Refused("This turn has already posted that comment.")
        id = await store.new_id(Comment)
        return Comment(id=id, subject=subject, author=author(by), body=body, turn_id=by.id if by else "")

    async def mention(
        self, by: Turn | None, seats: list[str], subject: str, text: str, surface: str
    ) -> list[Record]:
        """Wake seats in the thread of an item or a page, where they then owe a reply."""
        records: list[Record] = []
        for seat in seats:
            mail = Mail(id="", seat=seat, trigger="mention", thread=subject, text=text, reply="tool")
            mail.surface, mail.item = surface, subject if surface == "work" else ""
            records += await self.address(by, mail)
        return records

    async def answer(self, asked: Mail, text: str, turn_id: str = "") -> list[Mail]:
        """It wakes the asker in the thread that it asked from, at the depth of the ask."""
        asker = await self.services.store.get(Turn, asked.from_turn)
        if asker is None:
            return []
        return [
            Mail(
                id=await self.services.store.new_id(Mail),
                seat=asker.seat,
                sender=asked.seat,
                trigger="answer",
                thread=asker.thread,
                text=text,
                depth=asked.depth,
                chain=[*asked.chain, asked.seat],
                item=asked.item,
                from_turn=turn_id,
            )
        ]

    async def relay(self, mail: Mail, request: Approval) -> list[Mail]:
        """The records that close a person's mail, once the operator has dealt with its request."""
        mail.status = "done"
        wordless = "Yes." if request.status == "approved" else "No, or no answer."
        text = request.answer.strip() or (wordless if mail.trigger == "ask" else "")
        answers = await self.answer(mail, text) if text else []
        for answer in answers:  # a person has spoken, so this is no loop
            answer.depth, answer.chain = 0, []
        return [mail, *answers]

    def receipt(self, records: list[Record]) -> str:
        """What a seat is told of the mail among its records."""
        limit = self.services.org().file.turn_engine.delegation_depth_limit
        lines = []
        for mail in (record for record in records if isinstance(record, Mail)):
            if mail.approval_id:
                lines.append(f"@{mail.seat} is a person, and will find it in their queue.")
            elif mail.depth >= limit:
                lines.append(f"@{mail.seat} will not act on it: this work has reached the depth cap.")
            else:
                lines.append(f"This wakes @{mail.seat}.")
        return "".join(f" {line}" for line in lines)
