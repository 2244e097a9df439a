"""The builder's Items tab: the item table, a grid of pictures, and the item sets."""

import pandas as pd
import streamlit as st

from nantonac.analysis.designs import Design
from nantonac.core.catalogue import Catalogue
from nantonac.core.errors import NantonacError
from nantonac.survey.definition.pictures import PICTURE_SUFFIXES, create_thumbnail_uri
from nantonac.web.ui.common.views import render_template, show_alert
from nantonac.web.ui.survey.field_group import FIELD_LABELS, FieldGroup, FormData

DESIGN_LABELS: frozendict[Design, str] = frozendict(
    {"balanced": "Balanced", "random": "Random, by weight", "adaptive": "Adaptive"}
)
DESIGN_DESCRIPTIONS = frozendict(
    balanced="Every item and pair is shown about equally often. Weights are not used.",
    random="Each respondent gets an independent draw. Items of higher weight are drawn more often.",
    adaptive="Items that lead so far are shown more often, which finds the best ones with fewer "
    "respondents and measures the others less precisely. Weights are not used.",
)
_PICTURES_PER_PAGE = 24
_PICTURE_STYLE = """<style>
  .item-picture { display: grid; gap: 0.3rem; font-size: 0.875rem; overflow-wrap: anywhere; }
  .item-picture > :first-child { display: grid; place-items: center; width: 100%; height: 84px;
    border-radius: 0.4rem; background: #8a8f9918; object-fit: contain; }
  .st-key-pictures [data-testid="stFileUploaderDropzone"] { padding: 0; border: 0; background: none;
    min-height: 0; height: auto; }
  .st-key-pictures [data-testid="stFileUploaderDropzoneInstructions"] { display: none; }
</style>"""


def edit_item_table(form: FieldGroup) -> None:
    items, columns = form.data["items"], ["name", "description", "weight"]
    table = pd.DataFrame(items, columns=columns)
    table = table.astype({"name": "string", "description": "string", "weight": float})
    # The table's toolbar overlays the row above it, which must not be the row of tabs.
    st.subheader("Item list", anchor=False)
    # The hidden `item_index` column links an edited row to its item's id and picture.
    edited = st.data_editor(
        table.assign(item_index=range(len(items))),
        column_order=columns,
        column_config={name: FIELD_LABELS[name] for name in columns},
        hide_index=True,
        num_rows="fixed" if form.is_locked else "dynamic",
        disabled=form.is_locked,
        key=form.get_key("items"),
    )
    form.add_error_slot("items")
    rows = []
    for row in edited.dropna(subset=columns, how="all").to_dict("records"):
        cells = {str(name): value for name, value in row.items() if pd.notna(value)}
        original = items[int(cells.pop("item_index"))] if "item_index" in cells else {}
        rows.append(original | {"name": "", "description": "", "weight": 1.0} | cells)
    form.data["items"] = rows


def edit_pictures(form: FieldGroup) -> bool:
    """Return whether a picture changed, after which the form must reset its widgets."""
    items: list[FormData] = form.data["items"]
    start = 0
    if len(items) > _PICTURES_PER_PAGE:
        start = st.selectbox(
            "Pictures of the items",
            range(0, len(items), _PICTURES_PER_PAGE),
            format_func=lambda start: f"{start + 1}–{min(start + _PICTURES_PER_PAGE, len(items))}",
            key="picture-page",
        )
    st.html(_PICTURE_STYLE)
    grid, is_changed = st.container(horizontal=True, key="pictures"), False
    for index, item in enumerate(items[start : start + _PICTURES_PER_PAGE], start):
        with grid.container(border=True, width=155, gap="xsmall"):
            st.html(render_template("item_picture", item={"picture": ""} | item))
            if not form.is_locked and (picture := _edit_picture(form, index)) is not None:
                item["picture"], is_changed = picture, True
    return is_changed


def _edit_picture(form: FieldGroup, index: int) -> str | None:
    """Return the item's new picture, or "" to remove it."""
    key = form.get_key(f"picture-{index}")
    if form.data["items"][index].get("picture"):
        return "" if st.button("Remove picture", key=f"{key}-remove", type="tertiary") else None
    label = f"Picture of item {index + 1}"
    if upload := st.file_uploader(label, PICTURE_SUFFIXES, key=key, label_visibility="collapsed"):
        try:
            return create_thumbnail_uri(upload.name, upload.getvalue())
        except NantonacError as error:
            show_alert(str(error), "problem")
    return None


def edit_item_set(item_set: FieldGroup, catalogue: Catalogue, item_names: list[str]) -> None:
    """`catalogue` resolves the set's references. `item_names` includes unapplied edits."""
    initial_names = [_resolve_name(catalogue, reference) for reference in item_set.data["items"]]
    # A renamed or deleted item stays selected, so validation reports it.
    current_names = st.session_state.get(item_set.get_key("items"), [])
    options = list(dict.fromkeys([*item_names, *initial_names, *current_names]))
    selected_names = item_set.show_input(
        st.multiselect, "items", options, initial_names, placeholder="All the items"
    )
    if selected_names != initial_names:
        references = {item.name: _get_reference(catalogue, i) for i, item in enumerate(catalogue)}
        item_set.data["items"] = [references.get(name, name) for name in selected_names]
    item_set.edit_optional_count("draw", "Show them all")
    item_set.data.setdefault("design", "random")  # A stored edit may have none.
    item_set.edit_choice("design", DESIGN_LABELS)
    st.caption(DESIGN_DESCRIPTIONS[item_set.data["design"]])


def _resolve_name(catalogue: Catalogue, reference: str) -> str:
    try:
        return catalogue[catalogue.find_index(reference)].name
    except NantonacError:
        return reference


def _get_reference(catalogue: Catalogue, index: int) -> str:
    """Return the item's name, which survives reordering, unless it is another item's id."""
    item = catalogue[index]
    return item.name if catalogue.find_index(item.name) == index else item.id
