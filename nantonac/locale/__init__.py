"""The gettext catalogues, one LANGUAGE.po per language, and the command that updates them."""
