"""Default respondent-facing texts by id. A study's [texts] table overrides any of them."""

import difflib
import re
from collections.abc import Mapping

from nantonac.core.translation import N_, _

# No text states which end of an order or scale is best. That belongs to the step, which is
# immutable once it has answers.
TEXTS = {
    # Starting
    "agree": N_("I agree, start"),
    "decline": N_("No, thanks"),
    "declined": N_("Nothing was stored. You can close this page."),
    "consent_changed": N_("This text has just changed. Please read it again."),
    "preview": N_("This is a preview. Nothing is stored."),
    "needs_cookies": N_("This survey keeps your place with a cookie. Allow cookies, then reload."),
    "needs_id": N_("This link lacks your participant id. Open the survey from your panel's site."),
    "repeat": N_(
        "This participant id or this browser has taken part already. To go on, use the "
        "browser that you started in, or enter your receipt code."
    ),
    "not_found": N_("There is no survey at this link. Check it with whoever sent it."),
    "closed": N_("This survey is not taking answers."),
    "full": N_("This survey has all the answers that it needs. Thank you for your interest."),
    "full_for_now": N_(
        "Every place in this survey is taken at the moment. Please try again later."
    ),
    "waiting": N_("Please wait. The next step will open soon."),
    # Steps
    "progress": N_("Step {step} of {steps}"),
    "next": N_("Save and go on"),
    "finish": N_("Save and finish"),
    "optional": N_("You may leave this empty."),
    "enlarge": N_("Enlarge the picture of {name}"),
    "close": N_("Close"),
    "clear_choice": N_("Clear my choice"),
    "characters_left": N_("{count} characters left"),
    # Sorting
    "sort_hint": N_("Drag each item by its handle, or hold the item and then drag it."),
    "sort_keys": N_(
        "With a keyboard: Space picks an item up, the arrow keys move it, Space drops it, "
        "and Escape puts it back."
    ),
    "sort_picked": N_("Picked up {name}, at position {position} of {count}."),
    "sort_moved": N_("{name} is now at position {position} of {count}."),
    "sort_dropped": N_("Dropped {name} at position {position} of {count}."),
    "sort_cancelled": N_("{name} is back at position {position} of {count}."),
    "sort_untouched": N_("You have not moved anything. Is this really your order?"),
    "sort_keep": N_("Yes, keep this order"),
    # Saving
    "saving": N_("Saving…"),
    "saved": N_("Saved."),
    "saved_earlier": N_(
        "This step was answered already, perhaps in another tab. That answer stands."
    ),
    "not_saved": N_("Answering has closed, so that answer was not saved."),
    "out_of_date": N_("That page was out of date, so its answer was not saved."),
    "failed": N_("Your answer is not saved yet. It is still here: please try again."),
    "offline": N_(
        "You are offline. Your answer is still here: try again once you are back online."
    ),
    "unavailable": N_("The survey cannot be reached just now. Please try again in a moment."),
    "retry": N_("Try again"),
    "incomplete_order": N_("Please put every item in the order, each once."),
    "incomplete_ratings": N_("Please answer for every item."),
    "incomplete_choice": N_("Please choose one answer."),
    "incomplete_text": N_("Please write an answer."),
    "too_long": N_("Please keep your answer within {count} characters."),
    # Afterwards
    "thanks": N_("Thank you. All your answers are saved."),
    "completion_link": N_("Return to your panel"),
    "completion_code": N_("Your completion code is {code}."),
    "exit_code": N_("Your code for the panel is {code}."),
    "exit_prolific": N_("If your submission is still open on Prolific, please return it there."),
    "exit_sona": N_(
        "This page grants no credit. In SONA, you can cancel your sign-up or contact the "
        "researcher."
    ),
    "exit_panel": N_(
        "This page gives no completion code. Please go back to the site that sent you."
    ),
    "preview_done": N_("This is the end of the preview. Nothing was stored."),
    "recommendations": N_("You might also like"),
    "recommendations_simulated": N_("These suggestions come from simulated people."),
    "recommendations_later": N_("There are too few answers for suggestions yet. Look again later."),
    "recommendations_none": N_(
        "Of the other items that have enough answers, none is predicted to suit your taste."
    ),
    "respondents_included": N_("Respondents included: {count}."),
    "comparison": N_("Your order beside everyone's"),
    "comparison_you": N_("You"),
    "comparison_everyone": N_("Everyone"),
    "next_person": N_("Finish, and clear for the next person"),
    "imprint": N_("Imprint"),
    "privacy": N_("Privacy notice"),
    # The receipt
    "receipt": N_("Your receipt code"),
    "receipt_help": N_("Keep it private. With it you can go on from another device, or withdraw."),
    "receipt_have": N_("I have a receipt code"),
    "receipt_resume": N_("Go on where I stopped"),
    "receipt_unknown": N_(
        "No answers have that receipt code. Check it, unless you have withdrawn them already."
    ),
    "receipt_other": N_("This browser holds another response. Use another browser or device."),
    "withdraw": N_("Withdraw my answers"),
    "withdraw_confirm": N_("Delete all your answers? This cannot be undone."),
    "withdraw_yes": N_("Yes, delete them"),
    "cancel": N_("Cancel"),
    "withdrawn": N_(
        "Your answers are deleted. Exports and backups that the organiser made earlier "
        "may still hold them."
    ),
}

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def translate_texts() -> dict[str, str]:
    """Return the default texts in the current language."""
    return {name: _(text) for name, text in TEXTS.items()}


def fill_placeholders(text: str, values: Mapping[str, object]) -> str:
    """Replace each {name} in `text`. Unlike `str.format`, this tolerates unmatched braces."""
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), text)


def validate_texts(texts: dict[str, str]) -> dict[str, str]:
    for name, text in texts.items():
        if name not in TEXTS:
            matches = difflib.get_close_matches(name, TEXTS, n=1)
            hint = f"Did you mean {matches[0]!r}?" if matches else "See `nantonac study texts`."
            raise ValueError(f"there is no text {name!r}. {hint}")
        if set(_PLACEHOLDER.findall(text)) - set(_PLACEHOLDER.findall(TEXTS[name])):
            raise ValueError(f"{name!r} can use only the placeholders in {TEXTS[name]!r}.")
    return texts
