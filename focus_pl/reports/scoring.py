"""What `score` prints: each caption's reward, or with no captions, the audit."""

import json
import logging
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from focus_pl.data.data_sets import open_source
from focus_pl.data.graphs import Cleaning
from focus_pl.data.images import find_images, images_by_name
from focus_pl.data.pairing import read_matched
from focus_pl.data.scenes import read_scenes
from focus_pl.data.source import Source
from focus_pl.errors import UserError, require, short_list
from focus_pl.focus import GENERAL, Focus, find_focus
from focus_pl.judges import LLMJudge
from focus_pl.language.selection import require_selects
from focus_pl.reports.audit import audit
from focus_pl.reports.explain import component_names, explain, explain_sum
from focus_pl.rewards import Example, GroundedReward, SceneReward, Score, Tally, VerifierReward
from focus_pl.rewards.sum import ExtraReward, RewardSum
from focus_pl.scene import Scene

log = logging.getLogger(__name__)

AnyReward = SceneReward | GroundedReward | VerifierReward
Job = tuple[Example, str]

MAX_CONCURRENT_CAPTIONS = 64


def score_report(
    reward: AnyReward,
    extra_rewards: Mapping[str, ExtraReward],
    *,
    scenes_path: Path | None,
    cleaning: Cleaning,
    images: Path | None,
    captions: Path | str | None,
    focuses: Mapping[str, Focus],
    focus: str | None,
    as_json: bool,
) -> Generator[str]:
    """Blocks of text, each as soon as it is known. A text for `captions` is scored for each image."""
    chosen = [find_focus(focus, focuses)] if focus else list(focuses.values())
    looks = isinstance(reward, VerifierReward)
    if scenes_path:
        source = open_source(scenes_path, "train").with_every_split()
        scenes = read_scenes(source, cleaning)
        paths = find_images([scene.image for scene in scenes], source, images) if looks or extra_rewards else {}
    else:
        require(looks, "this reward needs --scenes. For images with no labels, give --preset verifier")
        require(
            captions is not None, "give --caption or --captions; an audit needs --scenes, for its faithful captions"
        )
        source, paths = None, _images(images)
        scenes = [Scene(name, ()) for name in paths]
    pairs = _paired(scenes, source, captions, images) if captions is not None else ()
    jobs = [(scene, find_focus(focus or own or GENERAL.name, focuses), text) for scene, own, text in pairs]
    if looks:
        lacking = [scene.image for scene in [job[0] for job in jobs] or scenes if scene.image not in paths]
        require(not lacking, f"the verifier needs the images {short_list(lacking)}; --images sets their folder")
    else:
        require_selects({job[1].name: job[1] for job in jobs}.values() if jobs else chosen, scenes, scenes_path)
    total, tally = RewardSum(reward, extra_rewards), Tally()
    total.load()
    total.set_scenes(scenes)
    total.set_images(list(paths.values()))
    log.info("Judge: %s", reward.judge_name)
    if jobs:
        examples = [(Example(scene, paths.get(scene.image, Path(scene.image)), own), text) for scene, own, text in jobs]
        yield from _explained(reward, total, examples, as_json, tally)
    else:
        if extra_rewards:
            log.warning("The audit is of the main reward alone, without extra_rewards")
        yield from audit(reward, scenes, paths, chosen, as_json, tally)
    require(not tally.failures, f"{tally.failures} of {tally.calls} verdicts failed. Last cause: {tally.cause}")


def _images(place: Path | None) -> dict[str, Path]:
    if not place:
        raise UserError("give --images: a folder, or one image")
    return {place.name: place.expanduser()} if place.expanduser().is_file() else images_by_name(place.expanduser())


def _explained(reward: AnyReward, total: RewardSum, jobs: Sequence[Job], as_json: bool, tally: Tally) -> Iterator[str]:
    with closing(_scores(reward, jobs, tally)) as scores:
        for (example, caption), score in zip(jobs, scores, strict=True):
            scene, focus = example.scene, example.focus
            [summed] = total.score_group(example, [caption], tally, main=[score])
            extra = summed.parts if len(summed.parts) > 1 else {}
            if as_json:
                parts = {name: score.components.get(name) for name in component_names(score)}
                line = {"image": scene.image, "focus": focus.name, "caption": caption, "reward": summed.reward}
                yield json.dumps(line | parts | extra)
            else:
                tables = [explain(scene, focus, score), *([explain_sum(summed, total.weights)] if extra else [])]
                yield "\n".join([*tables, ""])


def _scores(reward: AnyReward, jobs: Sequence[Job], tally: Tally) -> Generator[Score]:
    """Each job's score, in order. A judge that can take several captions at once gets them so."""

    def score(job: Job) -> tuple[Score, Tally]:
        (example, caption), own = job, Tally()
        if not isinstance(reward, SceneReward):
            return reward.score_group(example, [caption], own)[0], own
        # Training never asked about a part of weight 0, so its cache cannot answer for one.
        is_offline = isinstance(reward.judge, LLMJudge) and reward.judge.offline
        return reward.score(example.scene, example.focus, [caption], every_component=not is_offline, tally=own)[0], own

    workers = ThreadPoolExecutor(MAX_CONCURRENT_CAPTIONS if reward.concurrent else 1)
    try:
        for found, own in workers.map(score, jobs):
            tally.add(own)
            yield found
    finally:
        reward.abort()
        workers.shutdown(cancel_futures=True)


def _paired(
    listed: Sequence[Scene], source: Source | None, captions: Path | str, images: Path | None
) -> list[tuple[Scene, str | None, str]]:
    if isinstance(captions, str):
        return [(scene, None, captions) for scene in listed]
    scenes, noun = {scene.image: scene for scene in listed}, "scene" if source else "image"
    found = read_matched(captions, scenes, source.ids if source else {})
    unknown = [caption.image for name, caption in found if name is None]
    require(
        len(unknown) < len(found),
        f"no caption has its {noun}: {captions} names {short_list(unknown)}, "
        f"and {source or images} has {short_list(scenes)}",
    )
    if unknown:
        log.warning(
            "Left out %d of %d captions, which have no %s: %s", len(unknown), len(found), noun, short_list(unknown)
        )
    return [(scenes[name], caption.focus, caption.text) for name, caption in found if name]
