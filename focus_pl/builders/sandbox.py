"""A drawn world whose facts are exact: three shapes on a 2 x 2 grid, before a wall and a floor."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image, ImageDraw

from focus_pl.data.comprecap import as_record
from focus_pl.data.scope import COMPLEMENT
from focus_pl.errors import require
from focus_pl.focus import BUILT_IN
from focus_pl.judges.exact import RELATIONS, SIZES, Fact, read_facts
from focus_pl.scene import Box, Scene, SceneObject
from focus_pl.utils.journal import as_json_array, as_json_lines
from focus_pl.utils.seeds import derive_seed
from focus_pl.utils.text import write_text

SIDE = 96  # pixels
SHAPES = ("ball", "box", "cone", "kite", "ring")
COLORS = {"red": "#e02828", "blue": "#2060e8", "yellow": "#f8d800", "green": "#20a840", "purple": "#9038c8"}
BACKGROUND = {
    "wall": {"white": "#f6f6f6", "pink": "#f8c0d0", "gray": "#b0b0b0"},
    "floor": {"brown": "#7a5230", "black": "#202020", "white": "#e8e8e8"},
}
WIDTHS = dict(zip(SIZES, (0.26, 0.44), strict=True))
CENTERS = list(itertools.product((0.25, 0.75), repeat=2))

# The SFT captions have two faults, so that GRPO has something to mend. These are chances, for each sentence.
ON_FOCUS, OFF_FOCUS, OFF_FOCUS_IF_LARGE = 0.9, 0.1, 0.75  # that it is said; the wall counts as large
GUESSED = 0.7  # that a small shape gets its usual color, whatever the picture shows
USUAL_COLORS = dict(zip(SHAPES, COLORS, strict=True))


def build_sandbox(folder: Path, train: int, validation: int, test: int, seed: int) -> None:
    """Each split gets a folder with images/, scenes.json, captions.jsonl and scope.json."""
    counts = {"train": train, "validation": validation, "test": test}
    require(min(counts.values()) >= 1, "train, validation and test must each be at least 1")
    require(not folder.exists() or (folder.is_dir() and not any(folder.iterdir())), f"{folder} is not an empty folder")
    for split, count in counts.items():
        scenes = list(itertools.islice(random_scenes(split, seed), count))
        (folder / split / "images").mkdir(parents=True)
        for scene in scenes:
            picture(scene).save(folder / split / "images" / scene.image)
        graphs = ({"image": scene.image, "info": [*map(as_record, scene.objects)]} for scene in scenes)
        write_text(folder / split / "scenes.json", as_json_array(graphs))
        write_text(folder / split / "captions.jsonl", as_json_lines(_captions(scenes, seed)))
        write_text(folder / split / "scope.json", as_json_array(_fact_lists(scenes)))


def random_scenes(split: str, seed: int) -> Iterator[Scene]:
    random = Random(derive_seed(seed, split))
    own = (objects for objects in (_objects(random) for _ in itertools.count()) if _split_of(objects) == split)
    return (Scene(f"{split}-{seed}-{number:05}.png", objects) for number, objects in enumerate(own))


def picture(scene: Scene) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE))
    pen = ImageDraw.Draw(image)
    for item in reversed(scene.objects):
        x, y, width, height = (SIDE * share for share in _box(item))
        bounds, middle = (x, y, x + width, y + height), x + width / 2
        color = BACKGROUND.get(item.category, COLORS)[item.attributes[-1]]
        match item.category:
            case "ball":
                pen.ellipse(bounds, color)
            case "ring":
                pen.ellipse(bounds, outline=color, width=round(width / 5))
            case "cone":
                pen.polygon([(middle, y), (x + width, y + height), (x, y + height)], color)
            case "kite":
                pen.regular_polygon((middle, y + height / 2, width / 2), 4, 45, color)
            case _:
                pen.rectangle(bounds, color)
    return image


def true_facts(scene: Scene) -> set[Fact]:
    """With the diagonal relations, which no list asks for."""
    facts = {Fact(item.category, value) for item in scene.objects for value in item.attributes}
    for first, second in itertools.permutations(scene.within("foreground"), 2):
        a, b = _box(first), _box(second)
        holds = a.x + a.width < b.x, a.y + a.height < b.y
        facts |= {Fact(first.category, relation, second.category) for relation in itertools.compress(RELATIONS, holds)}
    return facts


def facts_under(focus: str, scene: Scene) -> list[Fact]:
    """SCoPE's Include list."""
    sentences = (text for item, kind, text in _sentences(scene) if focus in ("general", kind, item.region))
    return [fact for text in sentences for fact in read_facts(text) if fact]


def _objects(random: Random) -> tuple[SceneObject, ...]:
    centers = dict(zip(sorted(random.sample(SHAPES, 3)), random.sample(CENTERS, 3), strict=True))
    objects = []
    for name, (x, y) in centers.items():
        size, color = random.choice(SIZES), random.choice(list(COLORS))
        neighbours = dict(zip([(x + 0.5, y), (x, y + 0.5)], RELATIONS, strict=True))
        relations = tuple(str(Fact(name, neighbours[at], other)) for other, at in centers.items() if at in neighbours)
        box = Box(x - WIDTHS[size] / 2, y - WIDTHS[size] / 2, WIDTHS[size], WIDTHS[size])
        objects.append(SceneObject(name, _described(name, size, color), relations, "foreground", (size, color), box))
    for (name, colors), top in zip(BACKGROUND.items(), (0, 0.5), strict=True):
        color = random.choice(list(colors))
        objects.append(SceneObject(name, _described(name, color), (), "background", (color,), Box(0, top, 1, 0.5)))
    return tuple(objects)


def _split_of(objects: Sequence[SceneObject]) -> str:
    """By which color is where, and not by the seed. So no seed trains on a held-out scene, or on a look-alike."""
    layout = sorted((_box(item).x > 0.5, _box(item).y >= 0.5, item.region, item.attributes[-1]) for item in objects)
    return {0: "validation", 1: "test"}.get(derive_seed(repr(layout)) % 10, "train")


def _box(item: SceneObject) -> Box:
    assert item.box, "every drawn object has one"
    return item.box


def _described(name: str, *attributes: str) -> str:
    return f"The {name} is {' and '.join(attributes)}."


def _sentences(scene: Scene) -> Iterator[tuple[SceneObject, str, str]]:
    """Each with its subject and its kind."""
    for item in scene.objects:
        yield item, "attribute", item.description or ""
        yield from ((item, "relation", text) for text in item.relations)


def _captions(scenes: Sequence[Scene], seed: int) -> Iterator[dict[str, Any]]:
    for scene, focus in itertools.product(scenes, BUILT_IN):
        random, said = Random(derive_seed(seed, scene.image, focus)), []
        for item, kind, text in _sentences(scene):
            off_focus = OFF_FOCUS_IF_LARGE if "large" in item.attributes or item.category == "wall" else OFF_FOCUS
            if kind == "attribute" and "small" in item.attributes and random.random() < GUESSED:
                text = _described(item.category, "small", USUAL_COLORS[item.category])
            if random.random() < (ON_FOCUS if focus in ("general", kind, item.region) else off_focus):
                said.append(text)
        if said:
            yield {"image": scene.image, "focus": focus, "caption": " ".join(said)}


def _fact_lists(scenes: Sequence[Scene]) -> Iterator[dict[str, Any]]:
    for scene, (focus, opposite) in itertools.product(scenes, COMPLEMENT.items()):
        include, avoid = ([*map(str, facts_under(name, scene))] for name in (focus, opposite))
        yield {"image": scene.image, "focus": focus, "include": include, "avoid": avoid}
