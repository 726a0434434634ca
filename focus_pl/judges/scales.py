"""How the LLM judge is told to answer, and how its answer is read."""

import re
from dataclasses import dataclass

from focus_pl.chat import Conversation, Reply
from focus_pl.judges.base import MAX_GRADE, Verdict


@dataclass(frozen=True)
class Scale:
    label: str
    choices: tuple[str, ...]

    def reasoned(self, prompt: str) -> Conversation:
        """With no constraint, since a grammar that starts at the first token would suppress the reasoning."""
        return Conversation(
            f"{prompt}\n\nReason step by step, briefly. Then end with a line of its own that reads "
            f'"{self.label.title()}: X", where X is {self._listed}.'
        )

    def direct(self, prompt: str) -> Conversation:
        return Conversation(f"{prompt}\n\nAnswer with the {self.label} alone: {self._listed}.", choices=self.choices)

    def follow_up(self, asked: Conversation, reply: Reply) -> Conversation:
        """For a model that has reasoned to the end, and left out the last line."""
        return Conversation(
            f"Now give your final {self.label} alone: {self._listed}.",
            history=((asked.text, reply.text or reply.thinking),),
            choices=self.choices,
        )

    def read(self, reply: Reply) -> str | None:
        """The choice that a finished reply ends on. Digits and verdicts within its reasoning do not count."""
        lines = [line.strip() for line in re.sub(r"[*_`#]", "", reply.text.lower()).splitlines() if line.strip()]
        if not reply.finished or not lines:
            return None
        label = rf"(?:.*[.!?]\s+)?(?:final )?(?:{self.label}|answer)\s*:\s*"
        optional = "?" if len(lines) == 1 else ""  # a bare choice counts only as the whole reply
        found = re.fullmatch(rf"(?:{label}){optional}(\w+)(?:\s*/\s*{MAX_GRADE})?\.?", lines[-1])
        return found[1] if found and found[1] in self.choices else None

    @property
    def _listed(self) -> str:
        return f"{', '.join(self.choices[:-1])} or {self.choices[-1]}"


SCORES = Scale("score", tuple(str(score) for score in range(MAX_GRADE + 1)))
VERDICTS = Scale("verdict", tuple(verdict.value for verdict in Verdict))
