"""Tiny random models of the real classes, with the real processor classes."""

from functools import partial

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from focus_pl.focus import BUILT_IN

TEXT = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
VISION = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
SPARE_IDS = 5  # real models have more logits than their tokenizers have tokens
MAX_PIXELS = 64 * 64


def template(image, end):
    parts = "{% for part in m.content %}{{ part.text if part.type == 'text' else '" + image + "' }}{% endfor %}"
    return "{% for m in messages %}User:" + parts + end + "{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"


def byte_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([focus.prompt for focus in BUILT_IN.values()], trainer)
    return tokenizer


def word_tokenizer(words):
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, unk_token=words[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def wrap(tokenizer, special):
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<end>", pad_token="<end>", extra_special_tokens=special
    )


def text_config(tokenizer, **more):
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": None, "bos_token_id": None}
    return TEXT | ids | {"vocab_size": len(tokenizer) + SPARE_IDS, "num_key_value_heads": 2} | more


def smolvlm(words=None, spread=0.2, second=False):
    tiles = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    special = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *tiles]
    tokenizer = wrap(word_tokenizer(words) if words else byte_tokenizer(), special)
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    chat = template("<image>", "<end_of_utterance>")
    if second:
        images, videos = hf.SmolVLMImageProcessor(**sizes), hf.SmolVLMVideoProcessor()
        processor = hf.SmolVLMProcessor(images, tokenizer, videos, image_seq_len=4, chat_template=chat)
    else:
        images = hf.Idefics3ImageProcessor(**sizes)
        processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=chat)
    config = (hf.SmolVLMConfig if second else hf.Idefics3Config)(
        vision_config=VISION | {"image_size": 32, "patch_size": 8, "initializer_range": spread},
        text_config=text_config(tokenizer, model_type="llama", initializer_range=spread),
        image_token_id=processor.image_token_id,
        scale_factor=2,
        pad_token_id=None,
        initializer_range=spread,
    )
    return config, processor, "<end_of_utterance>"


def qwen(spread=0.2):
    special = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>", "<|im_end|>"]
    tokenizer = wrap(byte_tokenizer(), special)
    images = hf.Qwen2VLImageProcessor(patch_size=4, size={"shortest_edge": 64, "longest_edge": 10**6})
    chat = template("<|vision_start|><|image_pad|><|vision_end|>", "<|im_end|>")
    processor = hf.Qwen2_5_VLProcessor(images, tokenizer, hf.Qwen2VLVideoProcessor(), chat_template=chat)
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 24, "num_heads": 2, "out_hidden_size": 32}
    windows = {"patch_size": 4, "window_size": 16, "fullatt_block_indexes": [1], "initializer_range": spread}
    names = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
    config = hf.Qwen2_5_VLConfig(
        vision_config=vision | windows,
        text_config=text_config(tokenizer, rope_parameters=rope, initializer_range=spread),
        tie_word_embeddings=True,  # as in the 3B model
        **dict(zip(names, tokenizer.convert_tokens_to_ids(special), strict=False)),
    )
    return config, processor, "<|im_end|>"


def qwen3(spread=0.2):
    second, processor, end = qwen()
    tokenizer = processor.tokenizer
    videos = hf.Qwen3VLVideoProcessor()
    processor = hf.Qwen3VLProcessor(processor.image_processor, tokenizer, videos, processor.chat_template)
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 24, "num_heads": 2, "out_hidden_size": 32}
    deepstack = {"patch_size": 4, "num_position_embeddings": 16, "deepstack_visual_indexes": [0, 1]}
    names = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
    config = hf.Qwen3VLConfig(
        vision_config=vision | deepstack | {"initializer_range": spread},
        text_config=text_config(
            tokenizer, rope_parameters=rope, initializer_range=spread, head_dim=8, num_hidden_layers=3
        ),
        tie_word_embeddings=False,
        **{name: getattr(second, name) for name in names},
    )
    return config, processor, end


def internvl(spread=0.2, **text):
    names = ["start_image_token", "end_image_token", "context_image_token", "video_token", "turn_token"]
    special = dict(zip(names, ["<img>", "</img>", "<IMG_CONTEXT>", "<video>", "<|im_end|>"], strict=True))
    tokenizer = wrap(byte_tokenizer(), special)
    images = hf.GotOcr2ImageProcessor(size={"height": 32, "width": 32})
    chat = template("<IMG_CONTEXT>\\n", "<|im_end|>")
    processor = hf.InternVLProcessor(images, tokenizer, hf.InternVLVideoProcessor(), 4, chat)
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10_000.0}
    config = hf.InternVLConfig(
        vision_config=VISION | {"image_size": [32, 32], "patch_size": [8, 8], "initializer_range": spread},
        text_config=text_config(tokenizer, model_type="qwen2", initializer_range=spread, rope_parameters=rope) | text,
        image_token_id=processor.image_token_id,
        image_seq_length=4,
        tie_word_embeddings=False,
    )
    return config, processor, "<|im_end|>"


def llava(spread=0.2):
    """A family with no fast path."""
    tokenizer = wrap(byte_tokenizer(), {"image_token": "<image>", "turn_token": "<turn>"})
    images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    chat = template("<image>", "<turn>")
    processor = hf.LlavaProcessor(images, tokenizer, 8, "default", chat, num_additional_image_tokens=1)
    config = hf.LlavaConfig(
        vision_config=VISION | {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 8},
        text_config=text_config(tokenizer, model_type="llama", initializer_range=spread, attention_dropout=0.5),
        image_token_id=processor.image_token_id,
        vision_feature_layer=-1,
    )
    return config, processor, "<turn>"


def onevision():
    """A family with no fast path, which cuts an image into a grid of tiles."""
    tokenizer = wrap(byte_tokenizer(), {"image_token": "<image>", "video_token": "<video>", "turn_token": "<turn>"})
    grids = [[32 * rows, 32 * columns] for rows in range(1, 5) for columns in range(1, 5)]
    images = hf.LlavaOnevisionImageProcessor(size={"height": 32, "width": 32}, image_grid_pinpoints=grids)
    videos, chat = hf.LlavaOnevisionVideoProcessor(), template("<image>", "<turn>")
    processor = hf.LlavaOnevisionProcessor(images, tokenizer, videos, 16, "full", chat)
    config = hf.LlavaOnevisionConfig(
        vision_config=VISION | {"model_type": "siglip_vision_model", "image_size": 32, "patch_size": 8},
        text_config=text_config(tokenizer, model_type="qwen2"),
        image_token_index=processor.image_token_id,
        image_grid_pinpoints=grids,
    )
    return config, processor, "<turn>"


FAST = ["smolvlm", "qwen", "qwen3", "internvl"]
FAMILIES = {"smolvlm": smolvlm, "qwen": qwen, "qwen3": qwen3, "internvl": internvl, "llava": llava}
# These have tests of their own, and are left out of those that run on every family.
VARIANTS = {"smolvlm2": partial(smolvlm, second=True), "onevision": onevision}


def save(folder, family="smolvlm", seed=0, **options):
    config, processor, second_end = (FAMILIES | VARIANTS)[family](**options)
    torch.manual_seed(seed)
    model = hf.AutoModelForImageTextToText.from_config(config)
    # Defaults that would ruin a rollout if they reached it.
    ends = [processor.tokenizer.eos_token_id, processor.tokenizer.convert_tokens_to_ids(second_end)]
    model.generation_config = hf.GenerationConfig(
        eos_token_id=ends, do_sample=True, top_k=1, temperature=1e-6, repetition_penalty=1.5
    )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
