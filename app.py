"""The web app. Start it with `nantonac serve` or `streamlit run app.py`."""

import streamlit as st

from nantonac.web.http.listeners import enable_burst_accepts
from nantonac.web.http.middleware import MIDDLEWARE
from nantonac.web.http.routes import EXCEPTION_HANDLERS, create_routes
from nantonac.web.lifespan import lifespan
from nantonac.web.ui.common.navigation import handle_script_error, main

enable_burst_accepts()
app = st.App(
    main,
    lifespan=lifespan,
    routes=create_routes(),
    middleware=MIDDLEWARE,
    exception_handlers=EXCEPTION_HANDLERS,
    on_script_error=handle_script_error,
)
