"""Simulated students for a rehearsal room. They use the same sessions as real students."""

import zlib

import numpy as np

from nantonac.classroom.slides import load_reference_data
from nantonac.core.arrays import Floats
from nantonac.methods.taste import TASTE_BOTH
from nantonac.methods.taste.model import TasteModel
from nantonac.runtime.model_cache import get_model
from nantonac.survey.definition.study import Study
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.service import StudyService

_NOISE_SD = 0.5  # Per answer, in standard deviations of the utilities.


def simulate_open_steps(studies: StudyService, code: str, student_count: int) -> None:
    """Have each simulated student join and answer every open step. `code` seeds them."""
    study = studies.get_study(code).study
    rng = np.random.default_rng(zlib.crc32(code.encode()))
    for number, student_utilities in enumerate(_sample_utilities(study, student_count, rng)):
        session = RespondentSession(
            studies.store, code, f"simulated-student-{number}", simulated=True
        )
        screen = session.start()
        while screen.step:
            ids = [item.id for item in screen.items]
            scores = student_utilities[study.catalogue.find_indices(ids, "the step")]
            scores += rng.normal(0, _NOISE_SD, len(ids))
            answer: object = [ids[index] for index in np.argsort(-scores)]
            if screen.step.kind != "sort":
                ratings = np.clip(rng.normal(3.4, 0.5) + scores * rng.uniform(0.5, 1.3), 1, 5)
                answer = dict(zip(ids, ratings.round().tolist(), strict=True))
            screen = session.submit(screen.key, answer, moves=len(ids), seconds=3 * len(ids))


def _sample_utilities(study: Study, student_count: int, rng: np.random.Generator) -> Floats:
    """Return students × items utilities, from the taste model or else from two random axes."""
    if reference := load_reference_data(study):
        model = get_model(reference, TASTE_BOTH, seed=0)
        assert isinstance(model, TasteModel)
        indices = np.arange(len(reference.items))
        covariance = model.population.covariance[np.ix_(indices, indices)]
        utilities = rng.multivariate_normal(model.population.mean, covariance, student_count)
    else:
        axes = rng.normal(size=(3, len(study.catalogue)))
        utilities = axes[0] + rng.normal(size=(student_count, 2)) @ axes[1:]
    return np.asarray((utilities - utilities.mean()) / utilities.std())
