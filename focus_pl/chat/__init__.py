"""Chat model backends: an OpenAI-compatible server, or vLLM or transformers in this process."""

from focus_pl.chat.base import Chat, ChatError, Conversation, Reply
from focus_pl.chat.server import ServerChat
from focus_pl.chat.with_transformers import TransformersChat
from focus_pl.chat.with_vllm import VLLMChat

__all__ = ["Chat", "ChatError", "Conversation", "Reply", "ServerChat", "TransformersChat", "VLLMChat"]
