"""SCoPE facts from a scene graph, with no model.

They are bare phrases, such as "A man riding a horse.", which no template of `wording` makes. Otherwise a model
tuned on those captions would be scored against its own sentences.
"""

import re
from collections.abc import Collection

from focus_pl.language.claims import split_claims
from focus_pl.language.grammar import noun_phrase, sentence
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.sentences import split_sentences
from focus_pl.scene import Scene, SceneObject

RULE = "rule: scene graph facts"


def scene_facts(scene: Scene, focus: str) -> list[str]:
    if focus == "relation":
        names = {item.category for item in scene.objects}
        facts = [_relation(text, item.category, names) for item in scene.objects for text in item.relations]
    elif focus == "attribute":
        facts = [fact for item in scene.objects for fact in _attributes(item)]
    else:
        own = [item for item in scene.objects if item.region == focus]
        facts = [fact for item in own for fact in (noun_phrase(item.category), *_attributes(item))]
    return list(dict.fromkeys(map(sentence, facts)))


def _attributes(item: SceneObject) -> list[str]:
    name = item.category
    if item.attributes or not item.description:
        return [noun_phrase(name, (attribute,)) for attribute in item.attributes if attribute not in name.split()]
    [sentences] = split_sentences(load_pipeline(DEFAULT_PIPELINE), [item.description])
    return [claim for each in sentences for claim in split_claims(each, name)]


def _relation(text: str, subject: str, names: Collection[str]) -> str:
    """Free text of another shape than a worded triple stays as it is."""
    found = re.fullmatch(rf"The {re.escape(subject)} (.+) (the|another|other) (.+)\.", text)
    if not found or found[3] not in names:
        return text
    predicate, article, target = found.groups()
    link = re.sub(r"^that (is|are) (?!(an?|the|part|not)\b)", "", f"that {predicate}")
    return f"{noun_phrase(subject)} {link} {noun_phrase(target) if article == 'the' else f'{article} {target}'}"
