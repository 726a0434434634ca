"""Judges grade a caption's evidence for the reward, and verify facts for SCoPE. The chat backends are re-exported."""

from focus_pl.chat import Chat, ChatError, Conversation, Reply, ServerChat, TransformersChat, VLLMChat
from focus_pl.judges.base import Claim, Failure, Grade, Judge, Question, Verdict
from focus_pl.judges.cascade import CascadeJudge
from focus_pl.judges.llm import LLMJudge
from focus_pl.judges.nli import NLIJudge

__all__ = [
    "CascadeJudge",
    "Chat",
    "ChatError",
    "Claim",
    "Conversation",
    "Failure",
    "Grade",
    "Judge",
    "LLMJudge",
    "NLIJudge",
    "Question",
    "Reply",
    "ServerChat",
    "TransformersChat",
    "VLLMChat",
    "Verdict",
]
