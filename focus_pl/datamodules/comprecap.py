"""Scene graphs: a seeded split, prompts balanced over the focuses, and the held-out scenes as a benchmark."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from focus_pl import demo
from focus_pl.data.data_sets import open_source
from focus_pl.data.graphs import Cleaning
from focus_pl.data.images import find_images, images_by_name, locate_images
from focus_pl.data.keep_out import read_test_images
from focus_pl.data.overlap import check_no_overlap, image_hashes, known_image_hashes, shared_images
from focus_pl.data.scenes import read_scenes
from focus_pl.data.source import Data, Source
from focus_pl.datamodules.bad_images import SKIP_REMEDY, good_images
from focus_pl.datamodules.batches import EvaluationBatches, TrainingBatches, nth_focus, nth_index, run_seed
from focus_pl.datamodules.benchmark import BenchmarkDataModule, Item
from focus_pl.datamodules.keep_out import if_present
from focus_pl.errors import require, short_list
from focus_pl.example import Example
from focus_pl.focus import Focus, FocusTable, find_focus, resolve_focuses
from focus_pl.language.requests import MODES, Mode, draw_request
from focus_pl.language.selection import require_selects, suits
from focus_pl.scene import Scene
from focus_pl.utils.seeds import derive_seed, digest, shuffled

log = logging.getLogger(__name__)

AUTHORS_MIX = {"general": 1, "attribute": 2, "relation": 2, "foreground": 1, "background": 2}


class CompreCapDataModule(BenchmarkDataModule[Scene]):
    """Scene graphs of CompreCap, GQA, Visual Genome or COCO. An epoch is as many prompts as there are training scenes.

    Args:
        scenes: The file of scene graphs. Null is the demo set, or with `images`, that folder's images with no graphs.
        images: The folder of the images. Null looks beside the file, and in images/ there.
        cleaning: What is kept of the scene graphs of GQA, Visual Genome and COCO. Null is the defaults.
        held_out: The share of the scenes that is kept for validation and testing.
        split_seed: Decides the split. It is separate from seed_everything, so that runs share one split.
        keep_out: A SCoPE file or a folder, whose images are held out whatever the seed.
        keep_out_if_present: Stands in for a null keep_out. If it does not exist, there is only a warning.
        skip_bad_images: Leave out the scenes whose image is missing or broken, and say how many.
        allow_overlap: Continue even if a held-out image is one that the model trains or was trained on.
        mix: How often each focus is drawn. Null is the authors' 1 : 2 : 2 : 1 : 2, and 1 for each added focus.
            The names only and without stand for requests that are drawn for each scene from what it holds, or with no
            graphs, from the common kinds.
        held_out_words: No drawn request is for one of these, so that a test can show how a model obeys new ones.
        prompts_per_step: Prompts in one update, over all processes.
        val_batch_size: Held-out prompts that each process captions at once.
        focuses: Added or changed focuses.
    """

    def __init__(
        self,
        scenes: Data | None = None,
        images: Path | None = None,
        *,
        cleaning: Cleaning | None = None,
        held_out: float = 0.5,
        split_seed: int = 0,
        keep_out: Data | None = None,
        keep_out_if_present: Path | None = None,
        skip_bad_images: bool = False,
        allow_overlap: bool = False,
        mix: dict[str, int] | None = None,
        held_out_words: list[str] | None = None,
        prompts_per_step: int = 64,
        val_batch_size: int = 32,
        focuses: FocusTable | None = None,
    ) -> None:
        source = None if scenes is None else open_source(scenes, "train")
        super().__init__(source, images, val_batch_size, allow_overlap)
        require(0 <= held_out < 1, f"held_out must be at least 0 and below 1, not {held_out}")
        require(prompts_per_step >= 1, f"prompts_per_step must be at least 1, not {prompts_per_step}")
        self._prompts_per_step, self._held_out_words = prompts_per_step, held_out_words or []
        keep_out = keep_out or if_present(keep_out_if_present)
        self.focuses = resolve_focuses(focuses)
        mix = {name: AUTHORS_MIX.get(name, 1) for name in self.focuses} if mix is None else mix
        for name, count in mix.items():
            if name in self.focuses or name not in MODES:
                self.focuses[name] = replace(find_focus(name, self.focuses), name=name)
            require(count >= 0, f"mix gives the focus {name!r} a negative count")

        self.has_scenes = bool(source or not images)
        listed, self._paths = _read(source, images, cleaning)
        if skip_bad_images:
            good = good_images([scene.image for scene in listed], self._paths, "scenes")
            listed = [scene for scene in listed if scene.image in good]
        excluded = _kept_out(listed, self._paths, keep_out) if keep_out else {}
        self.train_scenes, self.val_scenes = split_scenes(listed, held_out, split_seed, excluded)
        graphs = digest([(scene.image, scene.statements()) for scene in self.train_scenes])
        self.settings = {"prompts_per_step": prompts_per_step, "mix": mix, "split_seed": split_seed, "graphs": graphs}
        self.settings["held_out_words"] = self._held_out_words
        fixed = [self.focuses[name] for name, count in mix.items() if count and name in self.focuses]
        require_selects(fixed if self.has_scenes else (), listed, self.name)
        self._suited = {name: self._suited_to(name) for name, count in mix.items() if count}
        self._mix = {name: mix[name] for name, suited in self._suited.items() if suited}
        self.trained_focuses = list(self._mix)
        self.items = [
            Item(s.image, focus.name, s) for s in self.val_scenes for focus in fixed if self._focus(focus.name, s)
        ]

    def locate(self) -> dict[str, Path]:
        return self._files(self.val_scenes)

    def statements(self, truth: Scene) -> object:
        return truth.statements()

    def setup(self, stage: str) -> None:
        require(self.has_scenes or stage == "fit", "data.images is set, but data.scenes is not")
        if stage == "fit":
            require(self.train_scenes, f"all {len(self.val_scenes)} scenes are held out, and none is left to train on")
            require(self._mix, "no focus of the mix suits a training scene: none has an object in its region")
            self._files(self.train_scenes + self.val_scenes)  # so that one message counts all that are missing
            files = self._files(self.train_scenes)
            self.train_images, self.trained_on = list(files.values()), image_hashes(files, SKIP_REMEDY)
            held_out = image_hashes(self._files(self.val_scenes), SKIP_REMEDY, copies=True)
            if not self.allow_overlap:
                check_no_overlap(held_out, self.trained_on, "held-out images are also training images")

    def example(self, n: int) -> Example:
        """The n-th training prompt."""
        seed = run_seed()
        name, draw = nth_focus(n, self._mix, seed)
        scene = self._suited[name][nth_index(draw, len(self._suited[name]), seed, name)]
        focus = self._focus(name, scene, derive_seed(seed, "request", n))
        assert focus, "whether a scene allows a request does not depend on the seed"
        return Example(scene, self._paths[scene.image], focus, derive_seed(seed, "samples", n))

    def replacement(self, example: Example) -> Example:
        """Another prompt under the same focus, for dynamic sampling. It depends on the example alone."""
        name, seed = example.focus.name, derive_seed(example.seed, "replacement")
        others = [scene for scene in self._suited[name] if scene.image != example.scene.image]
        scene = Random(seed).choice(others or self._suited[name])
        focus = self._focus(name, scene, seed)
        assert focus
        return Example(scene, self._paths[scene.image], focus, seed)

    def train_dataloader(self) -> TrainingBatches[Example]:
        return TrainingBatches(self.example, self._prompts_per_step, len(self.train_scenes), self.trainer)

    def val_dataloader(self) -> EvaluationBatches[Example] | list[Example]:
        examples = [Example(item.truth, self._paths[item.image], self.focuses[item.focus]) for item in self.items]
        return EvaluationBatches(examples, self.batch_size, self.trainer) if examples else []

    def _files(self, scenes: Sequence[Scene]) -> dict[str, Path]:
        names = [scene.image for scene in scenes]
        if self._source:
            return locate_images(names, self._source, self._images)
        return {name: self._paths[name] for name in names}

    def _focus(self, name: str, scene: Scene, seed: int = 0) -> Focus | None:
        """None if the scene has nothing for it."""
        if focus := self.focuses.get(name):
            return focus if not self.has_scenes or suits(focus, scene) else None
        mode: Mode = "only" if name == "only" else "without"
        request = draw_request(scene if self.has_scenes else None, mode, Random(seed), self._held_out_words)
        return request and replace(request, name=name)  # so that all of them share their curves

    def _suited_to(self, name: str) -> list[Scene]:
        suited = [scene for scene in self.train_scenes if self._focus(name, scene)]
        if left_out := len(self.train_scenes) - len(suited):
            is_region = name in self.focuses and not self.focuses[name].is_by_content
            cause = "they have no object in its region" if is_region else "it selects nothing in them"
            message = "%d of %d training scenes are left out of the focus %r: %s"
            log.warning(message, left_out, len(self.train_scenes), name, cause)
        return suited


def _read(scenes: Source | None, images: Path | None, cleaning: Cleaning | None) -> tuple[list[Scene], dict[str, Path]]:
    """The scenes, and the files of those whose image is there."""
    if images and not scenes:
        paths = images_by_name(Path(images).expanduser())
        return [Scene(name, ()) for name in paths], paths
    listed = read_scenes(scenes or demo.SCENES, cleaning)
    names = [scene.image for scene in listed]
    return listed, find_images(names, scenes, images) if scenes else demo.photographs(names)


def _kept_out(scenes: Sequence[Scene], paths: Mapping[str, Path], keep_out: Data) -> dict[str, str]:
    shared = shared_images(known_image_hashes((scene.image for scene in scenes), paths), read_test_images(keep_out))
    if shared:
        message = "keep_out holds %d of %d scenes out of training: %s"
        log.warning(message, len(shared), len(scenes), short_list(shared.values()))
    return shared


def split_scenes(
    scenes: Sequence[Scene], held_out: float, seed: int, excluded: Collection[str] = ()
) -> tuple[list[Scene], list[Scene]]:
    """Training and held-out scenes. Those whose image is `excluded` fill the held-out share first."""
    order = shuffled(scenes, seed, "split", name=lambda scene: scene.image)
    allowed = [scene for scene in order if scene.image not in excluded]
    train = allowed[: len(scenes) - round(held_out * len(scenes))]
    chosen = {scene.image for scene in train}
    return train, [scene for scene in order if scene.image not in chosen]
