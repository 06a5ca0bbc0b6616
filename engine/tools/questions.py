"""`ask_operator`: a question that waits in the operator's queue."""

from pydantic import Field

from engine.core.needs import Ask, Needs
from engine.tools.tool import Arguments, Context, Tool, tool


class Question(Arguments):
    question: str = Field(min_length=1)


def question_tool(needs: Needs) -> Tool:
    async def ask_operator(context: Context, asked: Question) -> str:
        """Ask the operator, and wait. Only for what you cannot find out and dare not guess."""
        turn = context.turn
        answer = await needs.ask(
            context.call.id,
            Ask("question", asked.question),
            context.halt,
            seat=turn.seat,
            run_id=turn.run_id,
            turn_id=turn.id,
        )
        return f"The operator answered: {answer.answer or ('yes' if answer.status == 'approved' else 'no')}"

    return tool(ask_operator, "reentrant")
