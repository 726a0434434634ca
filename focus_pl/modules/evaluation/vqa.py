"""Questions answered from the caption alone, PoCa section 5.2.1 and appendix B."""

from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from focus_pl.artifacts.results import JsonDict, Summary
from focus_pl.chat import Chat, ChatError, Reply, TransformersChat
from focus_pl.chat.images import resume_settings
from focus_pl.datamodules.benchmark import Item
from focus_pl.datamodules.vqa import Questions, VQADataModule
from focus_pl.errors import require
from focus_pl.judges.asking import Tally
from focus_pl.judges.entailment import DEFAULT_NLI, load_cross_encoder
from focus_pl.metrics.bootstrap import interval
from focus_pl.metrics.scope import OVERALL
from focus_pl.metrics.vqa import exact_match, nli_match
from focus_pl.modules.evaluation.base import Evaluation
from focus_pl.modules.evaluation.sources import CaptionSource, EmptyCaptions, HumanCaptions
from focus_pl.modules.evaluation.summary import with_objective
from focus_pl.poca import Objective, prompts
from focus_pl.utils.distributed import gather, sync_errors

DEFAULT_ANSWERER = "google/flan-t5-base"
MEASURES = ("exact", "nli")


class VQAEvaluation(Evaluation[Questions]):
    """Captions each image, and has a language model answer its questions from the caption.

    Args:
        answerer: The text-only model that answers. Null is Flan-T5 base in this process.
        nli_model: The cross-encoder of the NLI accuracy.
        baseline: In place of a captioner: no_caption (the answerer guesses), human_short (the first of the
            references) or human_detailed (all of them).
        references: People's captions, such as COCO's, for the human baselines.
        objective: Also report PoCa's objective, with NLI accuracy as sufficiency. {} takes its defaults.
        max_failure_rate: Stop when more than this share of the questions got no answer.
    """

    benchmark, data_class = "VQA", VQADataModule

    def __init__(
        self,
        *args: Any,
        answerer: Chat | None = None,
        nli_model: str = DEFAULT_NLI,
        baseline: Literal["no_caption", "human_short", "human_detailed"] | None = None,
        references: Path | None = None,
        objective: Objective | None = None,
        max_failure_rate: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(0 <= max_failure_rate <= 1, f"max_failure_rate must be from 0 to 1, not {max_failure_rate}")
        require(references or baseline in (None, "no_caption"), f"the baseline {baseline} needs model.references")
        require(not (baseline and self._file), "give model.baseline or model.captions, and not both")
        self._answerer = answerer or TransformersChat(DEFAULT_ANSWERER, max_tokens=16, device="auto")
        self._nli_model, self._baseline, self._references = nli_model, baseline, references
        self._objective, self._max_failure_rate = objective, max_failure_rate

    def existing_captions(self) -> CaptionSource | None:
        if self._baseline == "no_caption":
            return EmptyCaptions()
        if self._baseline and self._references:
            images = [item.image for item in self.data.items]
            return HumanCaptions(Path(self._references), images, self._baseline == "human_detailed")
        return super().existing_captions()

    def prepare(self) -> JsonDict:
        self._answerer.load()
        load_cross_encoder(self._nli_model, "cpu", "float32")
        if self._objective:
            self._objective.load()
        return {"answerer": resume_settings(self._answerer), "nli_model": self._nli_model}

    def score(self, pairs: Sequence[tuple[Item[Questions], str]], tally: Tally) -> list[JsonDict]:
        asked = [(question, caption) for item, caption in pairs for question in item.truth]
        conversations = [prompts.visual_question(question.text, caption or None) for question, caption in asked]
        answers = [_answer(future, tally) for future in self._answerer.submit(conversations)]
        answered = [(answer or "", question.answers) for answer, (question, _) in zip(answers, asked, strict=True)]
        entailed = nli_match(load_cross_encoder(self._nli_model, "cpu", "float32"), answered)
        results = (
            {"question": question.text, "truths": question.answers, "answer": answer}
            | ({} if answer is None else {"exact": exact_match(answer, question.answers), "nli": nli})
            for (question, _), answer, nli in zip(asked, answers, entailed, strict=True)
        )
        return [_record([next(results) for _ in item.truth]) for item, _ in pairs]

    def check(self, tally: Tally) -> None:
        total = Tally.sum(gather([tally]))
        with sync_errors():
            total.require_rate(self._max_failure_rate, self._answerer.model)

    def summarize(self, records: Sequence[JsonDict]) -> Summary:
        """Accuracy is over the questions. The bootstrap draws images, each with all its questions."""
        questions = [question for record in records for question in record["questions"]]
        weights = {record["image"]: record["weight"] for record in records}
        each = {name: {(r["image"], r["focus"]): r["scores"][name] for r in records} for name in MEASURES}
        summary: Summary = {
            "judge": f"{self._answerer.model}, with NLI by {self._nli_model}",
            "scores": {OVERALL: {name: 100 * fmean(question[name] for question in questions) for name in MEASURES}},
            "measure_intervals": {name: interval(scores, weights) for name, scores in each.items()},
            "questions": len(questions),
            "mean_answer_characters": fmean(len(question["answer"]) for question in questions),
        }
        return summary | with_objective(records, self._objective, lambda r: {"sufficiency": r["scores"]["nli"] / 100})


def _answer(future: Future[Reply], tally: Tally) -> str | None:
    """None is a failure, and never a wrong answer."""
    tally.calls += 1
    try:
        reply = future.result()
        if not reply.finished and not reply.text:
            raise ChatError("the reply ended before its first word; raise the answerer's max_tokens")
    except ChatError as error:
        tally.failures, tally.cause = tally.failures + 1, str(error)
        return None
    return reply.text


def _record(questions: list[JsonDict]) -> JsonDict:
    is_complete = all(question["answer"] is not None for question in questions)
    scores = {name: 100 * fmean(question[name] for question in questions) for name in MEASURES} if is_complete else None
    return {"questions": questions, "weight": len(questions), "scores": scores}
