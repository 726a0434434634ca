"""An exported model's README."""

from pathlib import Path

import yaml

from focus_pl.artifacts.checkpoint import SavedPolicy

_LOAD_MODEL = "model = AutoModelForImageTextToText.from_pretrained(folder)"
_LOAD_ADAPTER = """\
from peft import PeftConfig, PeftModel

base = PeftConfig.from_pretrained(folder).base_model_name_or_path
model = PeftModel.from_pretrained(AutoModelForImageTextToText.from_pretrained(base, dtype="float32"), folder)"""

_CARD = """\
---
{metadata}---

# A controllable image captioner

{what} `{base}`, trained with focus_pl to stress what its prompt asks for. focus_pl implements FoCUS
(Hyun, Kim and Kim, *Controllable Image Captioning with Prompt-Conditioned Scene Rewards*, EMNLP 2026).
The base model's licence applies. Captions can name things that are not in the image.

## Use

```python
import json

from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

folder = "."  # this folder
processor = AutoProcessor.from_pretrained(folder)
{load}

with open(f"{{folder}}/focus_pl.json") as file:
    prompt = json.load(file)["focuses"]["attribute"]["prompt"]
content = [{{"type": "image", "image": Image.open("photo.jpg").convert("RGB")}}, {{"type": "text", "text": prompt}}]
inputs = processor.apply_chat_template(
    [{{"role": "user", "content": content}}],
    add_generation_prompt=True,
    tokenize=True,
    return_dict=True,
    return_tensors="pt",
)
output = model.generate(**inputs, do_sample=False, repetition_penalty=1.0, max_new_tokens=512)
print(processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
```

It was trained on images of at most about {max_pixels:,} pixels.

## Focuses

Each has its prompt, and the reward's weights under it. `focus_pl.json` holds the same.

{focuses}
"""


def model_card(saved: SavedPolicy, base: str, adapter: bool) -> str:
    metadata = {"library_name": "peft" if adapter else "transformers", "pipeline_tag": "image-text-to-text"}
    is_local = Path(base).exists()  # its path would tell others of this machine, and help none of them
    focuses = yaml.safe_dump(saved.focuses, sort_keys=False, allow_unicode=True, width=110)
    return _CARD.format(
        metadata=yaml.safe_dump(metadata if is_local else metadata | {"base_model": base}),
        what="A LoRA adapter for" if adapter else "A fine-tuned",
        base=Path(base).name if is_local else base,
        load=_LOAD_ADAPTER if adapter else _LOAD_MODEL,
        max_pixels=saved.max_pixels,
        focuses="\n".join(f"    {line}" for line in focuses.splitlines()),  # indented, so that it stays text
    )
