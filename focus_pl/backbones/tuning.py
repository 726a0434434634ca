"""Which weights are trainable: all of them, or LoRA adapters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from peft import LoraConfig, LoraModel
from torch import Tensor, nn

from focus_pl.backbones.policy import Policy
from focus_pl.errors import require, short_list


@dataclass
class LoRA:
    """Low-rank adapters.

    Args:
        rank: The rank of each adapter.
        alpha: An adapter's output is scaled by alpha / rank.
        targets: The linear layers to adapt, by name suffix, with wildcards: `layers.2?.*` is all of blocks 20 to 29.
            No gradient is computed below the lowest, which saves time.
    """

    rank: int = 16
    alpha: float = 32.0
    targets: list[str] = field(
        default_factory=lambda: ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
    )

    def __post_init__(self) -> None:
        require(self.rank >= 1 and self.alpha > 0, "lora.rank and lora.alpha must be above 0")
        require(self.targets, "lora.targets names no layer")


def make_trainable(policy: Policy, lora: LoRA | None, train_vision: bool) -> LoraModel | None:
    """Unfreeze the language model, and the vision tower if asked; or add adapters to them."""
    if lora is None:
        policy.requires_grad_(True)
        for module in policy.vision:
            module.requires_grad_(train_vision)
        return None
    parts = [policy.decoder, *(policy.vision if train_vision else ())]
    within = {module for part in parts for module in part.modules() if isinstance(module, nn.Linear)}
    layers = [name for name, module in policy.model.named_modules() if module in within]
    targets = []
    for target in lora.targets:
        matched = [name for name in layers if fnmatchcase(name, f"*.{target}")]
        kinds = sorted({name.rpartition(".")[2] for name in layers})
        require(matched, f"the LoRA target {target!r} matches no layer; the model has {', '.join(kinds)}")
        targets += matched
    config = LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=list(dict.fromkeys(targets)))
    adapters = LoraModel(policy.model, config, "default")
    for weight in trainable_weights(policy).values():  # peft gives an adapter its layer's dtype
        weight.data = weight.data.float()
    return adapters


def trainable_weights(policy: Policy) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in policy.model.named_parameters() if weight.requires_grad}


def paired_weights(policy: Policy, saved: Mapping[str, Tensor]) -> list[tuple[nn.Parameter, Tensor]]:
    """Each trainable weight with its saved value: one too few or too many is an error."""
    weights = trainable_weights(policy)
    faults = {
        "lacks the weights": [name for name in weights if name not in saved],
        "has weights that this model does not train:": [name for name in saved if name not in weights],
        "has another shape for": [n for n in weights if n in saved and saved[n].shape != weights[n].shape],
    }
    for fault, names in faults.items():
        require(not names, f"the checkpoint {fault} {short_list(names, 1)}")
    return [(weight, saved[name]) for name, weight in weights.items()]
