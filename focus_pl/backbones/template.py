"""A model's chat template, cut into the fixed parts around the user's text and the answer."""

from collections.abc import Collection
from typing import Any

from focus_pl.errors import require

_TEXT, _ANSWER = "FOCUSPLTEXT", "FOCUSPLANSWER"


class Template:
    """Texts are tokenized apart from the template, so they stay text even if they contain a special token."""

    def __init__(self, processor: Any, eos_ids: Collection[int]) -> None:
        # Some trainers save the template with the tokenizer alone.
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        require(processor.chat_template, "the model has no chat template, so it cannot be given a prompt")
        self._tokenizer = processor.tokenizer
        user = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _TEXT}]}
        assistant = {"role": "assistant", "content": [{"type": "text", "text": _ANSWER}]}
        asked: str = processor.apply_chat_template([user], add_generation_prompt=True)
        require(_TEXT in asked and str(user["content"]) not in asked, "the model's chat template cannot take an image")
        lead, _, tail = processor.apply_chat_template([user, assistant]).partition(_ANSWER)
        self.before, _, self.after = asked.partition(_TEXT)
        self._lead = lead.removeprefix(asked) if lead.startswith(asked) else ""
        closing = self._tokenizer.encode(tail, add_special_tokens=False)
        self._end = next((token for token in closing if token in eos_ids), self._tokenizer.eos_token_id)

    def question_ids(self, text: str) -> list[int]:
        """The rest of the prompt, from the user's text on."""
        return self._text_ids(text) + self._tokenizer.encode(self.after, add_special_tokens=False)

    def prompt_ids(self, text: str) -> list[int]:
        """The whole prompt, with one placeholder for the image."""
        start = self._tokenizer.bos_token
        adds = not (start and self.before.startswith(start))
        return self._tokenizer.encode(self.before, add_special_tokens=adds) + self.question_ids(text)

    def answer_ids(self, answer: str) -> list[int]:
        """An answer as the model would write it, with the token that ends its turn."""
        return [*self._text_ids(self._lead + answer), self._end]

    def _text_ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
