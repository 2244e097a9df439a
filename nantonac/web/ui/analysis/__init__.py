"""The Analysis page, which is also a study's results."""
