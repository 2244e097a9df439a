"""The Data page: select or upload the data set that the other pages use."""

import streamlit as st

from nantonac.web.ui.common.session import get_current_dataset, persist_dataset_selection
from nantonac.web.ui.common.views import show_heading
from nantonac.web.ui.data import selection, upload

show_heading("Data", "Every method and experiment works on any orders or ratings, including yours.")

uploaded_file = st.file_uploader(
    "Bring your own: CSV, a spreadsheet, SPSS, Stata, JSON, PrefLib, or a survey tool's export",
    key=upload.get_uploader_key(),
)
st.caption("An upload stays in your own session, and is gone when you reload or close this tab.")
if uploaded_file:
    upload.show_upload_preview(uploaded_file)
else:
    st.header("In use now", anchor=False)
    selection.show_dataset_selector()
    with st.container(key="memory"):
        persist_dataset_selection()
    selection.show_dataset_summary(get_current_dataset())
