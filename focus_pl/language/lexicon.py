"""The word lists of this package: all that it knows of English beyond spaCy's tags and WordNet."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def groups(**members: str) -> dict[str, str]:
    """Each word, and the name of its group."""
    return {word: name for name, text in members.items() for word in text.split()}


def phrases(members: dict[str, str]) -> dict[str, str]:
    """As `groups`, for members that commas separate."""
    return {phrase: name for name, text in members.items() for phrase in text.split(", ")}


# Nouns: their forms

SINGULARS = {"men": "man", "women": "woman", "children": "child", "feet": "foot", "teeth": "tooth", "mice": "mouse"}
SINGULARS |= {"geese": "goose", "leaves": "leaf", "knives": "knife", "shelves": "shelf", "calves": "calf"}
PLURALS = words("people men women children feet teeth geese mice cattle police skis taxis menus bikinis broccolis")
SINGULAR_IN_S = words("gas canvas lens")
ALWAYS_PLURAL = words("glasses shorts goggles sunglasses scissors fries stairs bleachers blinds woods")
UNCOUNTED = words(
    "air asphalt bacon beef bread broccoli butter cabbage cement cheese chocolate clothing coffee concrete corn cream "
    "dirt equipment foam foliage food frosting fruit fur furniture garbage graffiti grass gravel hair ham hay ice "
    "icing juice ketchup land lettuce luggage meat milk moss mud paint pasta pavement produce rice sand sauce seaweed "
    "silverware skin smoke snow soil soup spinach steam tea text trash vegetation water wine wood writing"
)
UNIQUE = words("sky ground sun moon ocean sea floor ceiling horizon background")

# Nouns: what they name

PICTURE = words("closeup image photo photograph picture scene shot sight snapshot view")
DEPICTIONS = words("drawing figure model painting portrait poster reflection sculpture statue")
# Before "of", these say where: "on top of a hill".
PLACES = words(
    "back base bottom center centre corner edge end foot front left middle midst rear right side surface tip top"
)
# These speak of how a thing looks: "the ball's color".
ASPECTS = words("appearance color colour finish hue material shade shape size style texture tone")
GROUPS = words(
    "array assortment bunch cluster collection copse couple crowd dozen family fleet flock gathering group handful "
    "herd line lot number pack pair row school series set swarm team trio variety"
)
NOT_OBJECTS = (PICTURE | ASPECTS) | words(
    "air angle area array atmosphere back backdrop background bit bite body bottom bunch center centre cluster "
    "collection composition contrast corner depiction design detail direction display distance element end "
    "environment event expanse feature focus foreground front go half inside interior item kind landscape left "
    "location lot material midair middle nature object other pale part perspective place point portion position "
    "presence profile proximity rear reach region rest right scenery row section set setting side silhouette space "
    "stretch structure subject surroundings thing top type variety viewer way wild"
)
# Parts and marks that almost anything has.
GENERIC_PARTS = words(
    "band bank bar base block border cover edge flight frame gap grid handle layer line marking panel patch pattern "
    "piece pile print rim slat slice spot stack strip stripe surface tip trim tuft underside wedge"
)
# Before "of", these only measure what follows: "a strip of grass".
AMOUNTS = (GROUPS | GENERIC_PARTS) | words(
    "blanket chunk clump column dollop fleck heap hint lump mass mound plume ring roll sheet sign slab sliver smear "
    "speck splash sprig stand swirl tangle touch trace wad wisp"
)
# Objects that WordNet lacks, or knows mostly in an abstract sense.
OBJECTS = words(
    "advertisement blinds buoy circle crescent cross diamond ellipse flame fog footprint forest hexagon letter "
    "lettering logo longboard mist moon newspaper octagon oval pentagon racket rain rectangle ripple signal signpost "
    "splash square star step sun tag text triangle wave woods"
)
ANIMAL_PARTS = words("beak feather fur hoof horn mane muzzle paw snout tail tusk whisker wing wool")
# Parts of a body whose names lifeless things borrow.
BORROWED_PARTS = words("arm face foot hand head leg lip mouth neck nose shoulder spine tail tooth wing")
# Parts that WordNet does not list, by the kind of their whole.
PARTS = {
    "furniture": words("arm armrest backrest cushion door drawer foot headboard knob leg seat shelf tabletop"),
    "vehicle": words("door engine headlight mirror roof seat tire wheel window windshield"),
    "aircraft": words("cockpit nose propeller tail wing"),
    "bicycle": words("basket chain handlebar pedal saddle spoke"),
    "building": words("balcony chimney column door doorway entrance facade roof wall window"),
    "container": words("cap label lid lip mouth neck spout strap zipper"),
    "clothing": words("brim button collar cuff hood lace pocket sleeve strap zipper"),
    "plant": words("bark blossom branch foliage leaf limb petal root stem trunk twig"),
    "clock": words("dial face hand numeral"),
    "computer": words("key keyboard screen"),
    "appliance": words("burner button dial door knob"),
    "person": words("clothing"),
    "fence": words("gate picket post rail"),
}
# Everyday words that WordNet lacks, or knows in another sense first. A collective noun stands for its members.
ALIASES = groups(
    person="adult anybody anyone audience choir class congregation couple crew crowd duo everybody everyone family "
    "folk gathering group human individual mob orchestra pair people police somebody someone squad staff team "
    "throng trio",
    animal="herd livestock wildlife",
    bird="flock",
    vehicle="traffic",
    clothing="apparel attire clothes outfit",
    plant="greenery vegetation",
    trouser="pant",
    sweatshirt="hoodie",
    table="nightstand",
    bicycle="bike",
    airplane="plane",
    television="tv",
    phone="smartphone",
    cow="cattle",
) | {"remote": "remote control", "fries": "french fries"}
# Kinds that everyday speech draws wider than WordNet does.
WIDER = {
    "clothing": ("footwear", "footgear", "glasses", "goggles", "jewelry", "wristwatch"),
    "vehicle": ("public transport", "locomotive"),
    "food": ("solid food", "beverage"),
    "plant": ("plant part", "hedge"),
    "building": ("house", "tower"),
}
ALSO_KINDS = {
    "clothing": words("watch jersey glove skirt helmet"),
    "furniture": words("shelf cupboard bookshelf"),
    "tableware": words("plate bowl knife glass mug"),
    "person": words("driver"),
    "cat": words("kitten"),
    "cow": words("calf"),
    "horse": words("foal"),
    "sheep": words("lamb"),
}
# In a photograph these are rarely what WordNet's first sense says: a bat is no animal, and a napkin no diaper.
OTHER_SENSE = words(
    "arch bat coach controller dome feeder game hay hood hose letter lid mast menu mitt mouse mug napkin packet page "
    "palm pasture pile planter poster sack speaker square tank wave wrapper"
)
# Names that people use for each other, although WordNet keeps them apart.
INTERCHANGEABLE = [
    words("sea ocean water"),
    words("beach shore sand shoreline coast"),
    words("grass lawn turf field meadow pasture"),
    words("road street pavement asphalt"),
    words("sidewalk pavement path walkway"),
    words("ground floor dirt"),
    words("hill hillside slope mountain"),
    words("fence railing rail"),
    words("lamp light"),
    words("bush shrub hedge brush plant"),
    words("forest woods"),
    words("table desk"),
    words("counter countertop"),
    words("cup mug"),
    words("plate dish"),
    words("pole post"),
    words("rug carpet mat"),
    words("evergreen pine"),
    words("pillow cushion"),
    words("coat jacket"),
    words("hat cap"),
    words("shoe sneaker"),
    words("child kid"),
]
GENDERS = {
    "he": words("man boy guy gentleman male father dad son groom"),
    "she": words("woman girl lady female mother mom daughter bride"),
}

# Attributes

# Each color, and the basic ones that people may call it.
SHADES_OF = {
    "black": words("black ebony charcoal"),
    "white": words("white ivory cream"),
    "gray": words("gray silver charcoal slate"),
    "red": words("red crimson scarlet maroon burgundy ruby vermilion carmine auburn"),
    "orange": words("orange amber peach tangerine ginger rust terracotta"),
    "yellow": words("yellow gold blond amber mustard ochre"),
    "green": words("green lime olive emerald jade khaki teal turquoise chartreuse"),
    "blue": words("blue navy azure cobalt sapphire cerulean indigo aqua aquamarine cyan teal turquoise"),
    "purple": words("purple violet lavender lilac mauve indigo magenta"),
    "pink": words("pink magenta fuchsia peach"),
    "brown": words("brown tan beige khaki bronze brunette auburn chestnut mahogany sepia taupe ochre rust"),
}
# These name a color only when they are said of something: "the ball is cherry", but "a cherry tree".
THINGS_AS_COLORS = groups(
    red="cherry wine",
    pink="coral rose salmon",
    yellow="canary lemon",
    green="mint sage",
    purple="plum",
    brown="caramel chocolate",
)
COLORS_AS_THINGS = words("charcoal chestnut cream ginger lavender lime mustard olive orange peach rust tangerine")
ATTRIBUTE_KINDS = {
    "color": frozenset(["colorful"]).union(*SHADES_OF.values()),
    "material": words(
        "aluminum asphalt bamboo brass brick canvas cardboard cement ceramic chrome cloth concrete copper cotton denim "
        "fabric glass granite iron lace leather marble metal paper plastic porcelain rubber silk stainless steel stone "
        "straw tile velvet vinyl wicker wire wood wool"
    ),
    "size": words("deep high large long low narrow short small tall thick thin wide"),
    "shape": words("arched curved cylindrical flat octagonal oval pointed rectangular round square triangular"),
    "pattern": words("checkered dotted floral patterned plaid plain speckled spotted striped"),
    "number": words(
        "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
        "eighteen nineteen twenty thirty forty fifty hundred several"
    ),
}
MADE_OF = words("brick cardboard cloth concrete glass iron leather metal paper plastic steel stone tile wood")
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
INTENSITIES = words("light dark bright pale deep vivid vibrant neon pastel off")  # before a color, they are part of it
COAT_COLORS = frozenset().union(*(SHADES_OF[name] for name in ("black", "white", "gray", "brown", "orange", "yellow")))
ATTRIBUTE_SYNONYMS = groups(
    large="big enormous giant gigantic huge massive",
    small="little miniature tiny",
    colorful="colourful multi-colored multi-coloured multicolored multicoloured",
    one="lone single solitary",
    twelve="dozen",
    several="many multiple numerous",
    old="aged ancient elderly",
    closed="shut",
    open="opened",
    gray="grey",
    blond="blonde",
    gold="golden",
    silver="silvery",
    cream="creamy",
    round="circular",
    wide="broad",
    checkered="checked",
    wood="wooden",
    metal="metallic",
    tile="tiled",
    wool="woolen",
    cloudy="overcast",
    blue="bluish",
    red="reddish",
    white="whitish",
    purple="purplish",
)
WIDER_ATTRIBUTES = groups(metal="aluminum brass chrome copper iron steel", stone="granite marble", large="tall")
# No thing has two of one group.
EXCLUSIVE = [
    words("large small"),
    words("tall short"),
    words("long short"),
    words("thick thin"),
    words("wide narrow"),
    words("open closed"),
    words("empty full"),
    words("wet dry"),
    words("clean dirty"),
    words("old young new"),
    words("round square triangular"),
    words("sitting standing lying"),
    words("sitting lying walking"),
    words("sitting lying running"),
]
# Adjectives that say nothing of how a thing looks.
EMPTY_ADJECTIVES = words(
    "able additional assorted colored coloured different discernible distinct entire few first last least less main "
    "more most nearby only other overall own particular present same second similar third various visible whole"
)
ABSENT = words("absent missing gone nowhere")

# Relations

PREPOSITIONS = phrases(
    {
        "in front of": "in front of, ahead of, before",
        "behind": "behind, beyond, in back of",
        "near": "near, near to, next to, close to, close by, adjacent to, beside, by, alongside, along, between, "
        "among, amongst, around, past, against, opposite, across from, parallel to, side by side with",
        "far from": "far from, far away from",
        "above": "above, over, higher than",
        "under": "under, below, beneath, underneath, lower than",
        "on": "on, atop, upon, onto, on to, across, down, up, aboard",
        "in": "in, inside, inside of, into, in to, within, through, throughout, amid, amidst",
        "outside": "outside, outside of",
        "from": "from, out of, off, off of, away from",
        "to": "toward, towards",
        "have": "with, along with, together with, full of",
    }
)
# The first words of the predicates that are no verbs.
PLACINGS = frozenset(place.split()[0] for place in PREPOSITIONS.values()) - {"have"} | words("at for out without")
LEFT_OF, RIGHT_OF = "to the left of", "to the right of"
SIDES = {"left": LEFT_OF, "right": RIGHT_OF, "top": "on", "front": "in front of"}
BESIDE = ("near", "behind", "in front of", "above", "under")
# What (a, predicate, b) also says about (b, ..., a).
CONVERSES: dict[str, tuple[str, ...]] = {
    "in front of": ("behind",),
    "behind": ("in front of",),
    LEFT_OF: (RIGHT_OF,),
    RIGHT_OF: (LEFT_OF,),
    "above": ("under",),
    "under": ("above",),
    "on": ("under", "have"),
    "in": ("have",),
    "have": ("on", "in"),
    "wear": ("on",),
    **{name: (name,) for name in ("near", "far from", "touch", "face", "hug", "kiss", "meet", "match", "overlap")},
}
INVERSES = {"contain": "in", "part of": "have"}  # these are read the other way round
OPPOSITES = [
    {"in front of", "behind"},
    {LEFT_OF, RIGHT_OF},
    {"above", "under"},
    {"on", "under"},
    {"in", "outside"},
    {"near", "far from"},
]
# What else a true predicate makes true.
IMPLIED = {"ride": ("on",), "wear": ("have",), "hold": ("have",), "on": ("in", "at"), "in": ("on", "at")}
IMPLIED |= {"touch": ("near",), "at": ("near",), "near": ("at",)}
# What a predicate may well be the more exact word for, or the less exact.
COMPATIBLE = {
    "near": (*BESIDE, LEFT_OF, RIGHT_OF),
    "on": ("above",),
    "ride": ("on",),
    "hold": ("have",),
    "wear": ("have",),
}

# Verbs

VERB_SYNONYMS = groups(
    be="appear become locate look nestle place position remain scatter seem set situate stay",
    have="adorn boast decorate feature include own possess",
    hold="carry clutch grab grasp grip",
    wear="don sport",
    near="border encircle enclose flank line surround",
    on="blanket carpet cloak coat cover cross dot shroud top",
    watch="observe",
    chase="pursue",
    eat="munch",
    throw="toss",
    sit="seat",
    lie="lay lounge recline",
    walk="stroll",
    jump="leap",
    fly="soar",
    cut="slice",
) | {"fill": "in"}
# Verbs of the picture and its viewer, which relate no objects.
EMPTY_VERBS = words(
    "add appreciate capture complete contribute convey create depict dominate emphasize enhance evoke find form give "
    "highlight indicate lend make note notice offer paint portray present provide reveal see show showcase suggest"
)
PHRASAL_VERBS = phrases(
    {
        "watch": "look at, gaze at, stare at, glance at",
        "wear": "dress in, clad in, clothe in",
        "chase": "chase after, run after",
        "hold": "hold on, hold onto, hold on to",
        "eat": "feed on, munch on",
        "ride": "ride on",
        "on": "attach to, affix to, fasten to, fix to, tape to, tie to, hang from",
    }
)
# What a subject may be doing, wherever it does it. It counts as an attribute.
ACTIONS = {
    verb: f"{verb}ing"
    for verb in words("crouch float fly hang jump kneel laugh lean ski sleep stand surf walk wait talk play")
}
ACTIONS |= {"sit": "sitting", "lie": "lying", "run": "running", "swim": "swimming", "graze": "grazing"}
ACTIONS |= {"park": "parked", "drive": "driving", "smile": "smiling", "skate": "skating", "pose": "posing"}
POSTURES = words("sit stand lie")  # a lifeless thing that "sits" or "stands" is merely there
MOVING = words("climb come flow glide go head move race ride roll slide speed stop travel")
# After these, "by" means "near".
RESTING = POSTURES | words("anchor be dock gather moor park pass perch pile rest run stack stop walk")
# In captions these are verbs more often than the tagger thinks: "a lamp stands", "trees line the street".
LIKELY_VERBS = words(
    "border bound carry climb contain cover crash cross crouch curve dot drift drive eat face fill flank float flow "
    "fly frame glide graze grow hang hold hover jump kneel land lean lie line look move overlook pass perch play pose "
    "rest ride rise roll run sail separate shine show sit skate ski sleep slide slope smile spread stand stop stretch "
    "support surf surround swing touch tower travel use wait walk watch wear"
)
# The bare verbs among a scene graph's predicates, and the words there that only look like verbs.
PREDICATE_VERBS = words("carry contain cover eat face hold look ride sit stand support surround touch use watch wear")
NOT_VERBS = words("across as towards besides upwards downwards plus its his")
# After a noun, these make an adjective of it: "a snow covered hill".
JOINING_PARTICIPLES = words("capped covered filled haired lined shaped sleeved stained themed topped")

# Function words

PRONOUNS = groups(it="it", he="he him", she="she her", they="they them", we="we i you us others")
POSSESSIVES = {"its": "it", "his": "he", "her": "she", "their": "they"}
DETERMINERS = words("a an the this that these those some any each every all both either another")
DEFINITE = words("the this that these those its his her their both each")
DENIALS = frozenset(["no", "no other", "zero"])
NEGATIONS = words("not n't never neither")
NOBODY = frozenset(["nobody", "no one", "nothing", "none"])
# Idioms, and the plain words that they stand for. Many look like a negation, and deny nothing.
IDIOMS = phrases(
    {
        "": "not only, not just, no doubt, without doubt, without a doubt, no more than, no less than, no fewer than, "
        "not more than, not less than, not far, not far away, not far off, not too far, not too far away, not "
        "very far, not very far away, at least, at all, each other, one another, of course, no matter, none other "
        "than",
        "near": "not far from, not far away from, not too far from, not very far from, not too far away from",
        "and": "as well as, but also, in addition to, not to mention, plus, &",
        "not": "no longer, instead of, rather than",
        "no": "none of, not a single, not one, hardly any",
        "without": "free of, devoid of, empty of, lacking, lacking in, lacks, lacked",
        "left": "left-hand",
        "right": "right-hand",
        "closeup": "close up, close-up",
        "but": "except, except for, other than, apart from, aside from",
    }
)
CONJUNCTIONS = words(
    "although as because but if since so though when whereas while whilst yet ; : - -- \u2013 \u2014 ( )"
)
RELATIVES = words("that which who whom whose where")
QUOTING = words("label labeled message name phrase read reading reads say saying says text word words")
