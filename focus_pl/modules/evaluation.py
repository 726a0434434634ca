"""The benchmarks of `evaluation/`, as LightningModules for `test`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from lightning import LightningModule
from lightning.pytorch.plugins import Precision

from focus_pl.artifacts.checkpoint import SavedPolicy
from focus_pl.artifacts.results import Results, Summary
from focus_pl.backbones.loading import DEMO_MODEL, restore_policy
from focus_pl.backbones.precision import DtypeName, inference_dtype
from focus_pl.captioner import Captioner, Verification
from focus_pl.chat import Chat
from focus_pl.datamodules import CompreCapDataModule, ReferenceDataModule, SCoPEDataModule, VQADataModule
from focus_pl.engines import greedy
from focus_pl.errors import require
from focus_pl.evaluation import CaptionBenchmark, CompreCapBenchmark, SCoPEBenchmark, VQABenchmark, given
from focus_pl.evaluation.benchmark import Benchmark, Item
from focus_pl.evaluation.run import Run
from focus_pl.evaluation.vqa import default_answerer
from focus_pl.focus import FocusTable, find_focus, resolve_focuses
from focus_pl.judges import Judge, NLIJudge
from focus_pl.judges.entailment import DEFAULT_NLI
from focus_pl.language.pipelines import DEFAULT_PIPELINE
from focus_pl.metrics.general import Metrics
from focus_pl.modules.runtime.checkpoints import AtomicCheckpointIO
from focus_pl.modules.runtime.curves import as_curves
from focus_pl.poca import Objective, Pyramid
from focus_pl.rewards.scene.presets import PresetName
from focus_pl.utils.distributed import sync_errors

_DTYPES: dict[str, DtypeName] = {"bf16": "bfloat16", "16": "float16"}


class Evaluation(LightningModule, ABC):
    """Running it again in the same folder does only what is missing or has failed.

    Args:
        source: The model: a Hugging Face id, a model folder or a checkpoint. Null is the demo's. With
            ckpt_path, it is where the checkpoint's base model has moved to.
        chat: A vision model to caption with instead, such as one behind a server.
        captions: A file of captions to score instead, such as an earlier test's captions.jsonl.
        pyramid: Caption with PoCa's pyramid. {} takes its defaults.
        verify: Check each claim against the image, as `caption` does by default. {} takes its defaults.
        ban: Words or phrases that no caption may hold.
        constrain: Ban all words of the kinds that a request leaves out, as `caption` does. Null is true with verify.
        caption_only: Write captions.jsonl and stop, so that the judge can run later.
        max_pixels: Images are scaled down to about this many pixels. Null is 512 x 512, a checkpoint's own, or
            1024 x 1024 for a chat.
        max_new_tokens: A caption is cut off at this length. A chat has its own max_tokens.
        repetition_penalty: Above 1, tokens that the caption already has are less likely. Not for a chat.
        dtype: That of the model's weights. Null follows a 16-bit trainer.precision, or else the test that is
            resumed, or else is bfloat16 on a GPU that has it and float32 elsewhere.
        focuses: Added or changed focuses. A checkpoint brings the ones that it was trained on.
        max_failure_rate: Stop when more than this share of a judge's or an answerer's questions got no answer.
    """

    data_class: ClassVar[type]
    summary: Summary | None = None

    def __init__(
        self,
        source: str | None = None,
        *,
        chat: Chat | None = None,
        captions: Path | None = None,
        pyramid: Pyramid | None = None,
        verify: Verification | None = None,
        ban: list[str] | None = None,
        constrain: bool | None = None,
        caption_only: bool = False,
        max_pixels: int | None = None,
        max_new_tokens: int = 512,
        repetition_penalty: float = 1.0,
        dtype: DtypeName | None = None,
        focuses: FocusTable | None = None,
        max_failure_rate: float = 0.1,
    ) -> None:
        super().__init__()
        require(not (chat and captions), "give model.chat or model.captions, and not both")
        require(0 <= max_failure_rate <= 1, f"max_failure_rate must be from 0 to 1, not {max_failure_rate}")
        require(max_pixels is None or max_pixels > 0, f"max_pixels must be above 0, not {max_pixels}")
        greedy(max_new_tokens, repetition_penalty)  # refused now, and not after a checkpoint has loaded
        self._source, self._chat, self._file, self._focuses = source, chat, captions, focuses
        self._max_pixels, self._weights_dtype = max_pixels, dtype
        self._decoding: dict[str, Any] = {"max_new_tokens": max_new_tokens, "repetition_penalty": repetition_penalty}
        self._decoding |= {"verify": verify or False, "ban": ban or ()}
        self._decoding["constrain"] = bool(verify) if constrain is None else constrain
        self._options: dict[str, Any] = {"pyramid": pyramid, "caption_only": caption_only, "focuses": focuses}
        self._options["max_failure_rate"] = max_failure_rate
        self._saved: SavedPolicy | None = None
        self.chats = [
            own for own in (chat, pyramid and pyramid.merger, verify and verify.verifier) if own
        ]  # those that write the captions

    @abstractmethod
    def benchmark(self, data: Any) -> Benchmark[Any]: ...

    def baseline(self, data: Any) -> given.GivenCaptions | None:
        return None

    def setup(self, stage: str) -> None:
        self.trainer.strategy.checkpoint_io = AtomicCheckpointIO()
        # The Trainer's precision sets the captioner's dtype alone. Its autocast would change a judge's verdicts.
        self._weights_dtype = self._weights_dtype or _DTYPES.get(self.trainer.precision.partition("-")[0])
        self.trainer.strategy.precision_plugin = Precision()
        self._data = self.trainer.datamodule  # type: ignore[attr-defined]
        with sync_errors():
            require(
                isinstance(self._data, self.data_class), f"{type(self).__name__} needs a {self.data_class.__name__}"
            )
            require(self._data.items, f"{self._data.name} has nothing to test on: no scene is held out")

    def configure_model(self) -> None:
        """Nothing is sharded: each rank decodes its share of the images on a full model."""

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._saved = SavedPolicy.read(checkpoint, self.trainer.ckpt_path)
        checkpoint.pop("callbacks", None)  # training's; Lightning would warn that they are missing

    def load_state_dict(self, *_: Any, **__: Any) -> None:
        """The checkpoint says which model to build, so its weights wait for `on_test_start`."""

    def on_test_start(self) -> None:
        folder, checkpoint = Path(self.trainer.log_dir or "."), Path(str(self.trainer.ckpt_path))
        with sync_errors():
            baseline = self.baseline(self._data)
            require(not (baseline and self._file), "give model.baseline or model.captions, and not both")
            require(
                sum(map(bool, (self._saved, self._chat, self._file, baseline))) <= 1,
                "ckpt_path, model.chat, model.captions and model.baseline exclude each other",
            )
            is_checked = self._decoding["verify"] or self._decoding["ban"]
            require(not (is_checked and (baseline or self._file)), "model.verify and model.ban need a captioner")
            from_file = given.captions_from_file(Path(self._file), self._data) if self._file else None
            source, benchmark = baseline or from_file or self._captioner(folder), self.benchmark(self._data)
        names: Summary = {"model": str(checkpoint), "checkpoint": str(checkpoint.resolve())} if self._saved else {}
        self._run = Run(benchmark, source, folder, names=names, **self._options)

    def test_step(self, items: list[Item[Any]]) -> None:
        self._run.step(items)

    def on_test_epoch_end(self) -> None:
        self.summary = self._run.finish()
        if self.summary:
            self.log_dict(
                as_curves(self.summary["benchmark"], self.summary["scores"]), batch_size=1, rank_zero_only=True
            )

    def _captioner(self, folder: Path) -> Captioner:
        dtype = self._weights_dtype or Results(folder).known_setup().get("dtype")
        weights = inference_dtype(self.device, dtype)
        restored = self._saved and restore_policy(self._saved, self._max_pixels, self._source, weights)
        return Captioner(
            self._chat or restored or self._source or DEMO_MODEL,
            max_pixels=self._max_pixels,
            batch_size=self._data.batch_size,
            device=str(self.device),
            dtype=dtype,
            focuses=self._focuses,
            **self._decoding,
        )


class SCoPEEvaluation(Evaluation):
    """Captions each image greedily under each focus, and has a judge verify its Include and Avoid facts.

    Args:
        judge: Judges the captions. Null is the embedded NLIJudge.
        objective: Also report PoCa's objective, with the Include facts' coverage as sufficiency. {} takes its defaults.
        controls: Also judge each caption against another image's Include list, for the controls chance and grounded.
            That is half as many questions again. The other controls need no judge.
        baseline: In place of a captioner: fixed (the training data's commonest facts, the same for every image) or
            references (the benchmark's own captions, as the ceiling).
        training_data: The fact lists, scene graphs or captions that the fixed caption is built from. Null is
            train.jsonl or train.json beside the benchmark's file.
    """

    data_class = SCoPEDataModule

    def __init__(
        self,
        *args: Any,
        judge: Judge | None = None,
        objective: Objective | None = None,
        controls: bool = True,
        baseline: Literal["fixed", "references"] | None = None,
        training_data: Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(not training_data or baseline in (None, "fixed"), "model.training_data is for the baseline fixed")
        self.judge, self._objective, self._controls = judge or NLIJudge(), objective, controls
        self._baseline, self._training_data = baseline, training_data

    def benchmark(self, data: SCoPEDataModule) -> SCoPEBenchmark:
        return SCoPEBenchmark(data, self.judge, self._objective, self._controls)

    def baseline(self, data: SCoPEDataModule) -> given.GivenCaptions | None:
        if self._baseline == "references":
            return given.references_baseline(data.items, data.name)
        if not (self._baseline or self._training_data):
            return None
        focuses = [replace(find_focus(name, resolve_focuses(self._focuses)), name=name) for name in data.categories]
        return given.fixed_baseline(Path(self._training_data or data.training_file()), data.items, focuses)


class CompreCapEvaluation(Evaluation):
    """Scores captions of the held-out scenes with the scene reward, at a threshold of 0.6 and a penalty of 0.25.

    Args:
        judge: Judges the captions. Null is the embedded NLIJudge.
        preset: The reward's other switches.
        spacy_model: The spaCy pipeline that finds sentences and nouns.
    """

    data_class = CompreCapDataModule

    def __init__(
        self,
        *args: Any,
        judge: Judge | None = None,
        preset: PresetName = "paper",
        spacy_model: str = DEFAULT_PIPELINE,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.judge, self._preset, self._spacy_model = judge or NLIJudge(), preset, spacy_model

    def benchmark(self, data: CompreCapDataModule) -> CompreCapBenchmark:
        return CompreCapBenchmark(data, self.judge, self._preset, self._spacy_model, self._focuses)


class CaptionEvaluation(Evaluation):
    """Captions each image under the general focus, and computes CIDEr-D, METEOR, ROUGE-L, CLIPScore, CAPTURE and CHAIR.

    Args:
        metrics: Which of them, and with which models. Null is all, with their usual models.
    """

    data_class = ReferenceDataModule

    def __init__(self, *args: Any, metrics: Metrics | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._metrics = metrics or Metrics()

    def benchmark(self, data: ReferenceDataModule) -> CaptionBenchmark:
        return CaptionBenchmark(data, self._metrics, str(self.device), data.instances)


class VQAEvaluation(Evaluation):
    """Captions each image, and has a language model answer its questions from the caption.

    Args:
        answerer: The text-only model that answers. Null is Flan-T5 base in this process.
        nli_model: The cross-encoder of the NLI accuracy.
        baseline: In place of a captioner: no_caption (the answerer guesses), human_short (the first of the
            references) or human_detailed (all of them).
        references: People's captions, such as COCO's, for the human baselines.
        objective: Also report PoCa's objective, with NLI accuracy as sufficiency. {} takes its defaults.
    """

    data_class = VQADataModule

    def __init__(
        self,
        *args: Any,
        answerer: Chat | None = None,
        nli_model: str = DEFAULT_NLI,
        baseline: Literal["no_caption", "human_short", "human_detailed"] | None = None,
        references: Path | None = None,
        objective: Objective | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(references or baseline in (None, "no_caption"), f"the baseline {baseline} needs model.references")
        self._answerer, self._nli_model, self._objective = answerer or default_answerer(), nli_model, objective
        self._baseline, self._references = baseline, references

    def benchmark(self, data: VQADataModule) -> VQABenchmark:
        return VQABenchmark(data, self._answerer, self._nli_model, self._objective)

    def baseline(self, data: VQADataModule) -> given.GivenCaptions | None:
        if self._baseline == "no_caption":
            return given.empty_baseline(data.items)
        if self._baseline and self._references:
            return given.human_baseline(Path(self._references), data, self._baseline == "human_detailed")
        return None
