"""Collaborative filtering on orders and ratings.

>>> import nantonac
>>> recommendations = nantonac.recommend(order=["salmon", "tuna", "egg"], top=3)
"""

# Lazy, so that `nantonac --help` does not import NumPy or pandas.
lazy from nantonac.api.analysis import analyze_preferences
lazy from nantonac.api.evaluation import evaluate, plot_accuracy
lazy from nantonac.api.loading import detect_schema, load
lazy from nantonac.api.methods import list_methods, register_method
lazy from nantonac.api.model_files import load_model, save_model
lazy from nantonac.api.recommendation import Recommender, fit, recommend
lazy from nantonac.core.dataset import Dataset
lazy from nantonac.core.errors import (
    DataWarning,
    InvalidParameterError,
    MethodNotApplicableError,
    ModelFileError,
    NantonacError,
    NantonacWarning,
    PluginWarning,
    SkippedMethodWarning,
)
lazy from nantonac.core.preferences import Preferences
lazy from nantonac.datasets.reading import AmbiguousInputError
lazy from nantonac.datasets.store import CorruptDatasetError
lazy from nantonac.datasets.tabular.schema import QuestionSchema, TableSchema
lazy from nantonac.methods.base import Method, MethodSettings, Prediction, ScoreContribution
lazy from nantonac.papers.reproduction import reproduce
lazy from nantonac.testing import MethodContract, check_method

__version__ = "0.1.0"

__all__ = [
    "AmbiguousInputError",
    "CorruptDatasetError",
    "DataWarning",
    "Dataset",
    "InvalidParameterError",
    "Method",
    "MethodContract",
    "MethodNotApplicableError",
    "MethodSettings",
    "ModelFileError",
    "NantonacError",
    "NantonacWarning",
    "PluginWarning",
    "Prediction",
    "Preferences",
    "QuestionSchema",
    "Recommender",
    "ScoreContribution",
    "SkippedMethodWarning",
    "TableSchema",
    "analyze_preferences",
    "check_method",
    "detect_schema",
    "evaluate",
    "fit",
    "list_methods",
    "load",
    "load_model",
    "plot_accuracy",
    "recommend",
    "register_method",
    "reproduce",
    "save_model",
]
