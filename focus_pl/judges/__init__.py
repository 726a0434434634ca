"""Judges grade a caption's evidence for the reward, and verify facts for SCoPE. Verifiers look at the image."""

from focus_pl.judges.base import Claim, Failure, Grade, Judge, Question, Verdict
from focus_pl.judges.cascade import CascadeJudge
from focus_pl.judges.exact import ExactJudge
from focus_pl.judges.llm import LLMJudge
from focus_pl.judges.nli import NLIJudge
from focus_pl.judges.verifiers import ChatVerifier, ModelVerifier, Verifier

__all__ = [
    "CascadeJudge",
    "ChatVerifier",
    "Claim",
    "ExactJudge",
    "Failure",
    "Grade",
    "Judge",
    "LLMJudge",
    "ModelVerifier",
    "NLIJudge",
    "Question",
    "Verdict",
    "Verifier",
]
