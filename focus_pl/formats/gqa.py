"""GQA's scene graphs: one object, keyed by image id."""

from collections.abc import Collection
from typing import Annotated

from msgspec import DecodeError, Meta, Raw, Struct
from msgspec.json import Decoder

from focus_pl.files.data_file import DataFile
from focus_pl.files.record import Record
from focus_pl.formats.graphs import Cleaning, Graph, Node, distinct, normalize_text, read_node, read_size
from focus_pl.scene import Scene


class _Relation(Struct, gc=False):
    name: str
    object: str


class _Object(Struct, gc=False):
    name: str
    attributes: tuple[str, ...]
    relations: list[_Relation]
    x: float
    y: float
    w: float
    h: float


class _Scene(Struct, gc=False):
    width: Annotated[float, Meta(ge=1)]
    height: Annotated[float, Meta(ge=1)]
    objects: dict[str, _Object]


_FILE, _SCENE = Decoder(dict[str, Raw]), Decoder(_Scene)


def read_gqa(file: DataFile, cleaning: Cleaning | None) -> list[Scene]:
    try:
        return as_published(file.text, cleaning)
    except (DecodeError, ValueError, RecursionError):
        return with_care(file, cleaning)


def as_published(text: str, cleaning: Cleaning | None) -> list[Scene]:
    """Several times faster, on GQA's millions of relations. It raises at anything unusual."""
    dropped, scenes, objects = cleaning.dropped() if cleaning else (), [], 0
    for image, raw in _FILE.decode(text).items():
        scene = _SCENE.decode(raw)
        scenes.append(_published_graph(image, scene, dropped).scene(cleaning))
        objects += len(scene.objects)
    if text.count('"relations"') != objects:
        raise ValueError("a key stands twice")
    return scenes


def with_care(file: DataFile, cleaning: Cleaning | None) -> list[Scene]:
    entries = ((f"image {key}", {"image": key, "scene": value}) for key, value in file.members())
    return file.each(lambda entry: _graph(file, entry).scene(cleaning), entries)


def _published_graph(image: str, scene: _Scene, dropped: Collection[str]) -> Graph:
    objects = scene.objects.items()
    nodes = {key: Node(normalize_text(o.name), distinct(o.attributes), (o.x, o.y, o.w, o.h)) for key, o in objects}
    edges = [
        (key, normalize_text(r.name), r.object) for key, o in objects for r in o.relations if r.name not in dropped
    ]
    is_named = image.isalnum() and all(node.name for node in nodes.values())
    if not is_named or not all(predicate and target in nodes for _, predicate, target in edges):
        raise ValueError("a blank or an unknown name")
    return Graph(image, (scene.width, scene.height), nodes, edges)


def _graph(file: DataFile, entry: Record) -> Graph:
    record = Record(entry.value("scene"), entry.where)
    graph, objects = Graph(entry.image("image"), read_size(record)), record.value("objects")
    if not isinstance(objects, dict):
        raise record.error("'objects' must be an object, keyed by id")
    ids = {key.strip() for key in objects}
    for key, content in objects.items():
        item = Record(content, f"{record.where}, object {key}")
        graph.nodes[key.strip()] = read_node(item)
        for relation in item.records("relations", "relation") if item.has("relations") else ():
            if relation.name("object") in ids:
                graph.edges.append((key.strip(), normalize_text(relation.name("name")), relation.name("object")))
            else:
                file.note("left out relations to an object that is not there", item.where)
    return graph
