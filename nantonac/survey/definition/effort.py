"""How much a study asks of each respondent."""

from nantonac.survey.definition.study import Study

# Rules of thumb, not measurements: seconds per item, or per step if it has no items.
_SECONDS_BY_KIND = frozendict(sort=5, rate=3, grid=3, choice=6, text=30)
_SECONDS_PER_SCREEN, _SECONDS_PER_CONSENT_CHARACTER = 5, 0.05


def describe_effort(study: Study) -> str:
    steps = study.expanded_steps.values()
    seconds = len(study.consent) * _SECONDS_PER_CONSENT_CHARACTER + sum(
        _SECONDS_PER_SCREEN
        + _SECONDS_BY_KIND[step.kind] * (study.get_item_count(step) if step.has_items else 1)
        for step in steps
    )
    minutes = max(round(seconds / 60), 1)
    text = f"Each person answers {len(steps)} step{'s' * (len(steps) > 1)}"
    item_counts = sorted({study.get_item_count(step) for step in steps if step.has_items})
    if item_counts == [len(study.catalogue)]:
        text += f", and gets all {item_counts[0]} items"
    elif item_counts:
        count_range = "–".join(map(str, dict.fromkeys([item_counts[0], item_counts[-1]])))
        text += f", and gets {count_range} of the {len(study.catalogue):,} items at a time"
    return f"{text}. That takes roughly {minutes} minute{'s' * (minutes > 1)}."
