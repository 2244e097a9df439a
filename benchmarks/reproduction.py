"""Wall-clock time of `nantonac reproduce` on two cores, including process start-up."""

from pathlib import Path

import nantonac
from benchmarks.baseline import compare_command
from benchmarks.figures import Figure

MIN_KAMISHIMA_SPEEDUP = 2.5


def measure(data: Path, baseline: Path | None = None) -> list[Figure]:
    sushi, movielens = data.resolve() / "sushi3-2016", data.resolve() / "ml-1m"
    # numba compiles once per installation, which is not timed here.
    nantonac.fit(sushi, "cls")
    nantonac.evaluate(sushi, protocol="all-but-one", methods=["case-amp"], users=100, rounds=2)

    def compare_paper(paper: str, source: Path, checkout: Path | None) -> list[Figure]:
        command = "reproduce", paper, "--workers", 2, "--data", source, "--out", "report"
        return compare_command(
            f"`reproduce {paper}`", checkout, *command, min_speedup=MIN_KAMISHIMA_SPEEDUP
        )

    return compare_paper("kamishima2003", sushi, baseline) + compare_paper(
        "zhang2007", movielens, None
    )
