"""The fitted bayes-mf model: the item posteriors and the user prior. Queries are folded in."""

import numpy as np
from scipy.sparse import csr_array

from nantonac.core.arrays import Floats, Ints
from nantonac.core.preferences import Preferences
from nantonac.core.translation import _
from nantonac.methods.base import Prediction, ScoreContribution, validate_memory_estimate
from nantonac.methods.bayes_mf import features, posterior
from nantonac.methods.bayes_mf.features import build_implicit_matrix, compute_embeddings
from nantonac.methods.bayes_mf.fitting import USER_NOISE_STRENGTH, BayesMFSettings, FactorEstimator

MIN_RATINGS_PER_FACTOR = 10  # With fewer, the prior shrinks every factor to 0.
FOLD_IN_NOISE_ITERATIONS = 2
SOFT_CLIP_MARGIN = 0.025  # As a fraction of the rating scale, at each end.


class BayesMFModel:
    def __init__(self, training_data: Preferences, settings: BayesMFSettings, seed: int) -> None:
        values, is_rater = training_data.ratings.value, training_data.ratings.lengths > 0
        rank = min(settings.rank, max(len(values) // MIN_RATINGS_PER_FACTOR, 1))
        # A user takes one packed second moment and copies of their features; an item, twice that.
        row_bytes = 2 * (rank + 2) ** 2 + 40 * (settings.patterns + 20)
        row_count = int(is_rater.sum()) + 2 * len(training_data.items)
        validate_memory_estimate("bayes-mf", row_count * row_bytes + 60 * len(values))
        self.scale = low, high = training_data.scale or (float(values.min()), float(values.max()))
        self.rating_mean = float(values.mean())
        self.rating_sd = max(float(values.std()), (high - low) / 1000) or 1.0

        rng, pattern_count = np.random.default_rng(seed), settings.patterns
        by_user = self._standardize_ratings(training_data)[is_rater]
        by_item = by_user.T.tocsr()
        self.support = np.diff(by_item.indptr).astype(np.intp)
        self.item_embeddings = compute_embeddings(by_user, pattern_count, rng)
        user_features = features.compute_features(by_user, self.item_embeddings)
        implicit = features.compute_features(
            by_item, compute_embeddings(by_item, pattern_count, rng)
        )
        item_features = features.build_item_features(training_data.items, self.support, implicit)

        users = FactorEstimator(by_user, user_features, rank, is_user=True)
        items = FactorEstimator(by_item, item_features, rank, is_user=False)
        items.initialize_posterior(implicit, rng)
        for _sweep in range(settings.sweeps):
            users.update_posterior(items.posterior)
            items.update_posterior(users.posterior)
        self.item_posterior = items.posterior
        self.prior, self.pooled_variance = users.prior, users.pooled_variance

    def predict(self, queries: Preferences, items: Ints) -> Prediction:
        ratings = self._standardize_ratings(queries)
        item_means = self.item_posterior.mean[items].astype(float)
        score = np.empty((queries.user_count, len(items)))
        for block in posterior.iterate_blocks(queries.user_count, item_means.shape[1]):
            user_means = self._fold_in_users(ratings[block]).mean
            raw_score = self.rating_mean + self.rating_sd * user_means @ item_means.T
            score[block] = soft_clip_scores(raw_score, self.scale)
        return Prediction(score, np.broadcast_to(self.support[items], score.shape))

    def explain(self, query: Preferences, item: int) -> list[ScoreContribution]:
        ratings, prior = self._standardize_ratings(query), self.prior
        rated = self.item_posterior.select_rows(ratings.indices)
        item_mean = self.item_posterior.mean[item].astype(float)
        user = self._fold_in_users(ratings)
        covariance = posterior.unpack_symmetric(user.second_moment[0]) - user.mean.T @ user.mean
        # The user's mean is prior.intercept + covariance · the sum of the (ratings, d) `gradients`.
        residuals = ratings.data[:, None] * rated.mean
        residuals -= posterior.unpack_symmetric(rated.second_moment) @ prior.intercept
        weights = build_implicit_matrix(ratings).data[:, None]
        prior_shifts = weights * self.item_embeddings[ratings.indices] @ prior.coefficients
        gradients = user.noise_precision * rated.noise_precision[:, None] * residuals
        gradients += prior_shifts @ prior.precision
        amounts = self.rating_sd * gradients @ covariance @ item_mean
        baseline = self.rating_mean + self.rating_sd * float(prior.intercept @ item_mean)
        contributions = [ScoreContribution(_("What people think of it on average"), baseline)]
        for j, amount in zip(ratings.indices.tolist(), amounts.tolist(), strict=True):
            label = _("Your answer on {name}", name=query.items[j].name)
            contributions.append(ScoreContribution(label, amount, j))
        total = np.array([baseline + amounts.sum()])
        if correction := (soft_clip_scores(total, self.scale) - total).item():
            contributions.append(ScoreContribution(_("Keeping within the scale"), correction))
        return contributions

    def _fold_in_users(self, ratings: csr_array) -> posterior.FactorPosterior:
        """Return the users' posteriors, in float64 so that a score does not depend on its batch."""
        user_features = features.compute_features(ratings, self.item_embeddings)
        prior = self.prior.compute_natural_means(user_features), self.prior.precision
        user_count, dimension = prior[0].shape
        users = posterior.FactorPosterior.allocate(
            user_count, dimension, 1 / self.pooled_variance, float
        )
        entries, gram = ratings.tocoo(), np.zeros_like(users.second_moment)
        sums = posterior.RatingSums.from_ratings(entries, self.item_posterior)
        posterior.add_rating_precisions(entries, self.item_posterior, np.ones(len(gram)), gram)
        for iteration in range(FOLD_IN_NOISE_ITERATIONS + 1):
            np.multiply(users.noise_precision[:, None], gram, out=users.second_moment)
            users.second_moment[:] += posterior.pack_symmetric(prior[1])
            error = posterior.solve_moments(users, sums, *prior)
            if iteration < FOLD_IN_NOISE_ITERATIONS:
                users.noise_precision[:] = posterior.estimate_noise_precision(
                    error, np.diff(ratings.indptr), self.pooled_variance, USER_NOISE_STRENGTH
                )
        return users

    def _standardize_ratings(self, data: Preferences) -> csr_array:
        """Return (users, items) z-scores. An explicitly stored 0 is a rating at the mean."""
        rows = data.ratings
        structure = rows.item.astype(np.int32), rows.starts.astype(np.int32)
        z_scores = (rows.value - self.rating_mean) / self.rating_sd
        return csr_array((z_scores, *structure), (rows.row_count, len(data.items)))


def soft_clip_scores(score: Floats, scale: tuple[float, float]) -> Floats:
    """Map scores into `scale` by a strictly increasing function, so that extremes do not tie."""
    low, high = scale
    margin = SOFT_CLIP_MARGIN * (high - low)
    clipped = np.clip(score, low + margin, high - margin)
    is_clipped = clipped != score
    excess = score[is_clipped] - clipped[is_clipped]
    clipped[is_clipped] += margin * excess / (margin + np.abs(excess))
    return clipped
