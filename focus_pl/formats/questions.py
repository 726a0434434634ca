"""Questions about images: VQA v2's two files, and GQA's one."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from focus_pl.errors import require, short_list
from focus_pl.files.data_file import DataFile, numbered
from focus_pl.files.record import Record
from focus_pl.formats import coco
from focus_pl.formats.detect import Format, described, detect


class VisualQuestion(NamedTuple):
    id: str
    image: str
    text: str
    answers: tuple[str, ...] = ()  # VQA keeps them in its annotations file


def read_questions(path: Path, annotations: Path | None) -> list[VisualQuestion]:
    """Some have their answers."""
    file = DataFile(path)
    kind = detect(file)
    require(kind in (Format.GQA_QUESTIONS, Format.VQA_QUESTIONS), f"{path} holds no questions: {described(file)}")
    questions = file.read(gqa_questions if kind is Format.GQA_QUESTIONS else vqa_questions)
    twice = [name for name, count in Counter(question.id for question in questions).items() if count > 1]
    require(not twice, f"{path} has a second question with the id {short_list(twice)}")
    require(annotations or kind is Format.GQA_QUESTIONS, f"{path} holds VQA's questions, and needs data.annotations")
    if annotations:
        other = DataFile(annotations)
        require(detect(other) is Format.VQA_ANNOTATIONS, f"{annotations} holds no VQA answers: {described(other)}")
        answers = other.read(vqa_answers)
        questions = [question._replace(answers=answers.get(question.id, ())) for question in questions]
    require(any(question.answers for question in questions), f"no question has an answer in {annotations or path}")
    return questions


def vqa_questions(file: DataFile) -> list[VisualQuestion]:
    def read(record: Record) -> VisualQuestion:
        return VisualQuestion(record.name("question_id"), record.image("image_id"), record.name("question"))

    return file.each(read, numbered("question", file.first.items("questions")))


def vqa_answers(file: DataFile) -> dict[str, tuple[str, ...]]:
    """By question id."""

    def read(record: Record) -> tuple[str, tuple[str, ...]]:
        return record.name("question_id"), tuple(each.name("answer") for each in record.records("answers", "answer"))

    return dict(coco.annotations(file, read))


def gqa_questions(file: DataFile) -> list[VisualQuestion]:
    def read(entry: Record) -> VisualQuestion:
        record = Record(entry.value("question"), entry.where)
        answers = (record.name("answer"),) if record.has("answer") else ()  # the test split has none
        return VisualQuestion(entry.name("id"), record.image("imageId"), record.name("question"), answers)

    return file.each(read, ((f"question {key}", {"id": key, "question": value}) for key, value in file.members()))
