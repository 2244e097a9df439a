"""Patterns for common headings and cells. `fullmatch` patterns expect `normalize_header` keys."""

import re


def _compile_any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_RESPONDENT = (
    "respondent|response|user|person|participant|subject|voter|judge|rater|reviewer|student|"
    "customer|member|assessor|panell?ist|critic|worker|ballot|session|case|"
    "consumer|taster|evaluator|annotator|farmer|observer|juge|juez|sujet"
)
_ITEM = (
    "item|movie|film|product|option|alternative|candidate|book|song|track|artist|game|dish|food|"
    "sushi|object|stimulus|sample|joke|anime|recipe|restaurant|hotel|business|variety|"
    "wine|beer|brand|treatment|produit|producto|produkt"
)

# By priority: an id distinguishes two respondents with one name.
RESPONDENT = (
    _compile_any(
        f"({_RESPONDENT})(id|no|nr|number|code)|id({_RESPONDENT})",
        "uid|pid|recordid|antwortid|iddelaréponse",
    ),
    _compile_any("respondent|id"),
    _compile_any(f"(?!response$)({_RESPONDENT})s?(name)?", "who"),
    _compile_any("(your|full)?name|nom|nombre"),
)
ITEM = (
    _compile_any(f"({_ITEM})(id|no|nr|number|code)|id({_ITEM})", "iid|isbn|asin|placeid"),
    _compile_any(f"({_ITEM})s?"),
)
ITEM_NAME = _compile_any(f"({_ITEM})(name|title|label)?", "name|title|label")
QUESTION = _compile_any("(question|contest|criterion)(id|name)?")
TASK = _compile_any(
    r"(task|(choice)?set|round|trial|screen|rep(licate|etition)?|session|s[eé]ance)(id|no|nr|number|name)?"
)
RANK = _compile_any("rank(s|ing)?")
POSITION = _compile_any("place|position|order|rang")  # A rank, or the order of presentation.
PRESENTATION_ORDER = _compile_any(
    "(serving|presentation|display|tasting|sample)(order|position)|orderof(serving|presentation)"
)
RATING = _compile_any(f"({_ITEM})?(ratings?|scores?)", "stars|grade|points|liking")
VALUE = _compile_any("value|answer|response|preference|vote")

# What survey tools and spreadsheets add beside the answers.
METADATA = _compile_any(
    "(start|end|recorded|completion|submit|submission|lastmodified|created)(date|time|at)",
    "date(started|submitted|lastaction|stamp|created|modified)?|time(stamp|taken)|zeitstempel",
    "horodateur|marcatemporal|responsetype|responseset|progress|finished|completed",
    "duration(inseconds)?|lastpage(seen)?|letzteseite|seed|token|(start|user)language",
    "ip(address)?|email(address)?|(first|last)name|recipient.*|external(data)?reference",
    "location(latitude|longitude|accuracy)|distributionchannel|collectorid|customdata\\d*",
    "(total|interview)time|(group|question)time.*|qrecaptchascore|qrelevantid.*|qtotalduration",
    "totalpoints|totalscore|quizfeedback|total|sum|mean|average|avg|median|count|index|unnamed\\d+",
    "comments?|notes?|row(names?)?|no|nr|uuid|shownatposition|panelid",
)
# Never kept as attributes unless the schema lists them. Searched for in whole headings.
PERSONAL = _compile_any(
    r"name\b|e-?mail|phone|mobile|address|birthday|(date.?of.?birth|birth.?date)|comment|feedback",
    r"(?<![a-z])(ip|dob|lat|lon|lng|latitude|longitude|gps|nom|nombre|why|specify|id)(?![a-z])",
    r"(?-i:[a-z](Id|ID)\b)|name_|名前|氏名",
)
# Typical attributes of respondents.
DEMOGRAPHIC = _compile_any(
    "(your|whatisyour)?(age|gender|sex)|howoldareyou|year|yearofbirth|zip(code)?|postcode",
    "class|group|condition|cohort|region|country|ethnicity|education|income|occupation|yearofstudy|time|status",
    "(your|respondents?|participants?)?age(in)?(years|yrs|group|range)|birthyear|alter|âge|edad",
    "(response|completion|survey|elapsed)?(time|duration)(spent|taken|elapsed|tocomplete)?"
    "(in)?(m?s|sec(ond)?s?|min(ute)?s?|hours)?|(seconds|minutes)(spent|taken|tocomplete)?",
    "(total|sum|mean|average|avg)(of)?(score|rating|point|star)s?|(rating|score)s?(total|sum|mean)",
    "(number|no|num|n)(of)?(ratings|rated|answers|siblings|children)|siblings|householdsize",
    "how(many(?!stars|points)|long).*(do|did|have)you.*",
)
# Columns that belong to a question but hold no answers. Searched for in whole headings.
AUXILIARY = _compile_any(
    r"[_-]TEXT$|_DO(_\d+)?$|^DO-(Q|BR)-|(^| - )Display Order( - |$)| - Text$",
    r"\[(other ?)?comment\]$",
    r"(First|Last) Click$|Page Submit$|Click Count$|^(Points|Feedback) - ",
)
LONG_EXPORT_HEADINGS = frozenset({"respondent", "question", "item", "name"})  # `Dataset.to_frame`.
# An item's column in a study's wide export: the question, its step and the item.
WIDE_EXPORT_HEADING = re.compile(r"((\S+) (?:rank \(1 is best\)|rating)) \[(.+)\]", re.IGNORECASE)
WRITE_IN = _compile_any(
    r"(others?|something else|sonstiges|autres?|otros?|write.?in)"
    r"[\W\d]*(\(.*\)|please .*|specify.*)?",
    r"other\b.*\b(specify|describe)\W*",
)
WEIGHT = _compile_any(
    "(vote|voter|ballot|response)?counts?|(sample|sampling|survey|case|vote)?(weights?|wg?t)",
    "freq(uency)?|n|multiplicity|anzahl",
    "((number|num|no|n|count|total)(of)?)?(votes|voters|ballots|respondents|people)",
)
SUMMARY_ROW = _compile_any(r"(grand |sub)?totals?:?|(sum|mean|average|avg|median):?")

_NO_ANSWER = _compile_any(
    r"|#?n/?a|n\.a\.|nan|null|<na>|[-–—.?]|--|.*\(n/a\)|not applicable",
    r"no (answer|opinion|preference|vote|(\w+ )?choice)",
    r"(i |i['’]ve |i have |have )?(never|not|(have|did|do)(n['’]?t| not)) "
    r"(know|try|tried|seen?|watch(ed)?|read|play(ed)?|heard)( of)?( it| this( \w+)?)?( yet)?",
    r"unranked|not ranked|not rated|skipped|(und|ov)ervote|abstain|prefer not to (say|answer)",
    r"keine (antwort|angabe)|sans réponse|sin respuesta|refused",
)
NO_ANSWER = _compile_any(rf"(-?\d+ ?[-=] ?(?=[a-z]))?({_NO_ANSWER.pattern})")

ORDER_WORDING = _compile_any(
    r"(?<![a-z])(rank(ed|ing|s)?|in order|order (of|the|these)|sort|arrange)(?![a-z])",
    r"\b(most|best)\b.* and .*\b(least|worst)\b",
)
RATING_WORDING = _compile_any(
    r"(?<![a-z])((?<![_.])rate|ratings?|scores?|scale|stars|how (much|well))(?![a-z])"
)
LIKING_WORDING = _compile_any(
    r"(?<![a-z])(lik(e|ing)|enjoy|prefer(ence)?|overall|accept(ability|ance)|hedonic)(?![a-z])"
)
# What an item is rated on, in an item × attribute grid.
SENSORY_QUALITY = _compile_any(
    "(overall)?(look|appearance|colou?r|smell|aroma|odou?r|taste|flavou?r|aftertaste|texture|"
    "mouthfeel|(sweet|sour|bitter|salti|fresh|crunchi|creami)ness|acidity|liking)|overall"
)
# A short title that names a question, and so no item.
QUESTION_TITLE = _compile_any(
    SENSORY_QUALITY.pattern,
    r"price|value|quality|design|comfort|service|importance|satisfaction|before|after",
    r"(q|question|round|task|set|trial|screen|week|day|wave)\d+",
)
REPEATED_TASK = _compile_any(r"(?<![a-z])(round|task|set|trial|screen)[ _#-]*\d")
LOSER = _compile_any(".*(loser|losing|rejected|worse|least|not(chosen|selected)).*")
WINNER = _compile_any(
    f"(?!{LOSER.pattern})(.*(winner|winning|chosen|prefer|selected|picked|better).*|best|choice|outcome|result)"
)
TIE = _compile_any(r"(tie|draw|equal|both|neither|same|no preference)\b.*")
BEST_CHOICE = _compile_any(r"(?<![a-z])(best|most|pos)(?-i:(?![a-z]))")
WORST_CHOICE = _compile_any(r"(?<![a-z])(worst|least|neg)(?-i:(?![a-z]))")
LAST_POSITION = _compile_any(r"(?<![a-z])(last|bottom|least|worst)(?![a-z])")
# A number as an end of the scale, and not as in "1. Best films" or "Part 1: Best films".
_SCALE_END = r"(?<![\d.,-])(?<!question )(?<!part )(?<!round )(?<!section )(?!^\d+[.)] )\b"
_BEST = r"(best|most\b(?! dis| un)|favou?rite|top\b|highest|love|excellent|very good)"
_WORST = r"(worst|least|lowest)\b"
_IS_STATED = r"([2-9]|10) ?(=|\(|is |being ) ?(the |your )?"
_IS = (
    r"\W{0,4}((is|being|as|for|means|meaning|indicates|represents) )?(the |your )?"
    r"(\w+ (that )?you (would )?\w+ (the )?)?"  # "1 being the one you like least".
)
_IS_ONE = r"( \w+)? ?\(1\)"  # "From least liked (1) to…"
_ASCENDING = rf"{_WORST}( \w+)? (to|and) (the |your )?{_BEST}"  # "From least to most favourite".
HIGH_IS_BEST = _compile_any(
    f"{_SCALE_END}1{_IS}{_WORST}", f"{_SCALE_END}{_IS_STATED}{_BEST}", _WORST + _IS_ONE, _ASCENDING
)
LOW_IS_BEST = _compile_any(
    f"{_SCALE_END}1{_IS}{_BEST}",
    f"{_SCALE_END}{_IS_STATED}{_WORST}",
    f"(?<!least ){_BEST}{_IS_ONE}",
)

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_ORDINAL_NUMBER = {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
_ORDINAL = rf"\d{{1,4}}(?:st|nd|rd|th)|{'|'.join(_ORDINAL_NUMBER)}"
_POSITION = (
    "choice|pick|preference|pref|place|position|rank(?:ing)?|rang|platz|wahl|choix|classement"
)
ANY_POSITION = _compile_any(_ORDINAL, r"(?<=[ _#])\d+(\W*$|(?= of \d))")
FOLLOW_UP = _compile_any(r"\b(why|reasons?|explain|comments?)\b")
_NAMED_POSITION = _compile_any(
    rf"^({_ORDINAL})(?: ?\(.*\))?$",
    r"^(\d{1,4})(?:\.?[ºª°]|er|re|e|ème|位)$",
    rf"(?<![^\W_])({_ORDINAL})[ _-]?(?:{_POSITION}|favou?rite|best|most|option)",
    rf"(?<![^\W_])(?:{_POSITION})[ _.#-]*(\d{{1,4}})(?:st|nd|rd|th)?(?: ?\(.*\))?\W*$",
    rf"(?<![^\W_])(?:{_POSITION}) (\d{{1,4}}) of \d",
    rf"^(\d{{1,4}})\.? ?(?:{_POSITION})$",
    r"(?<![^\W_])(top)[ _-]?(?:choice|pick|preference)\b",
    r"^#(\d{1,4})(?: choice)?$",
)


def parse_position(text: str) -> int | None:
    """Return 2 for "2nd", "Your second choice" or "Rank 2"."""
    match = _NAMED_POSITION.search(text[-300:])
    if not match:
        return None
    word = match[match.lastindex or 0].lower()
    digits = re.match(r"\d+", word)
    return int(digits[0]) if digits else 1 if word == "top" else _ORDINAL_NUMBER.get(word)


def is_position_series(labels: list[str]) -> bool:
    """Whether positions are worded alike, as "Top choice" and "Your second choice" are."""
    words = [
        set(re.findall(r"[^\W\d_]+", ANY_POSITION.sub("", text).casefold())) for text in labels
    ]
    return bool(set.intersection(*words)) or not all(words)


def is_respondent(heading: str) -> bool:
    return any(pattern.fullmatch(heading) for pattern in RESPONDENT)


def is_rank_or_rating(heading: str) -> bool:
    return bool(RANK.fullmatch(heading) or RATING.fullmatch(heading))


def has_preference_wording(title: str) -> bool:
    return bool(ORDER_WORDING.search(title) or RATING_WORDING.search(title))


def has_value_wording(text: str) -> bool:
    return has_preference_wording(text) or bool(LIKING_WORDING.search(text))


def is_side_column(heading: str) -> bool:
    return bool(METADATA.fullmatch(heading) or DEMOGRAPHIC.fullmatch(heading))


def is_item(heading: str) -> bool:
    return any(pattern.fullmatch(heading) for pattern in ITEM)
