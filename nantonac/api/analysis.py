"""`analyze_preferences`: which items people prefer, by how much, and who differs."""

from collections.abc import Iterable

from nantonac.analysis.result import Analysis
from nantonac.api.loading import Source, load
from nantonac.core.errors import validate_seed


def analyze_preferences(
    data: Source = None,
    *,
    question: str | Iterable[str] = (),
    by: str | None = None,
    seed: int = 0,
) -> Analysis:
    """Estimate item utilities, and test for differences between items, groups and segments.

    Args:
        data: Any source that `nantonac.load` accepts.
        question: The questions to pool, each with all its rounds. The default is every question
            whose role is "preference". Utilities come from the orders, or else from the ratings.
        by: The attribute or choice question whose groups to compare.
        seed: The random seed of the segments and of the permutation test.

    Returns:
        An `Analysis`, whose tables are computed on first use. It renders in a notebook, and
        `write_report(directory)` writes an HTML report with CSV and SVG files.

    Raises:
        NantonacError: A question or attribute is unknown, fewer than two respondents compared
            any items, or `by` has fewer than two groups.

    Example:
        >>> analysis = nantonac.analyze_preferences("simulated", question="order-a")
        >>> analysis.agreement["statistic"].tolist()
        ['kendall_w', 'friedman', 'mean_rho', 'rho_with_average']
    """
    validate_seed(seed)
    return Analysis(load(data, question=question), by, seed)
