"""A scene graph split by a focus by content, into the target and the rest."""

from focus_pl.focus import Focus
from focus_pl.language.attributes import normal_attribute
from focus_pl.language.grammar import noun_phrase
from focus_pl.language.nouns import normal_name
from focus_pl.language.pipelines import load_pipeline
from focus_pl.language.propositions import parse_propositions
from focus_pl.language.selection import selection_of
from focus_pl.scene import Scene, SceneObject

Objects = tuple[SceneObject, ...]


def split_objects(scene: Scene, focus: Focus, spacy_model: str) -> tuple[Objects, Objects]:
    """Under a kind of attribute, an object is in both parts, each with its own attributes."""
    selection, nlp = selection_of(focus), load_pipeline(spacy_model)
    selected, rest = [], []
    for item in scene.objects:
        if not selection.has_object(normal_name(item.category)):
            rest.append(item)
            continue
        described, *relations = parse_propositions(nlp, [item.description or "", *item.relations])
        kept = [text for text, own in zip(item.relations, relations, strict=True) if all(map(selection.has, own))]
        item = item._replace(relations=tuple(kept))
        attributes = item.attributes or tuple(said.value for said in described if said.kind == "attribute")
        wanted = tuple(a for a in attributes if selection.has_attribute(normal_attribute(a.rpartition(" ")[2])))
        if wanted != attributes:
            rest.append(_with(item, tuple(a for a in attributes if a not in wanted))._replace(relations=()))
            item = _with(item, wanted)
        selected.append(item)
    return tuple(selected), tuple(rest)


def _with(item: SceneObject, attributes: tuple[str, ...]) -> SceneObject:
    return item._replace(
        attributes=attributes, description=noun_phrase(item.category, attributes) if attributes else None
    )
