#include "rules/incidents/chance.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace rdmascope::incidents {
namespace {

/// Stirling's series, since std::lgamma is not thread-safe.
double log_factorial(double n) {
  if (n < 2) return 0;
  return n * std::log(n) - n + std::log(2 * std::numbers::pi * n) / 2 + 1 / (12 * n);
}

double log_choose(double n, double k) {
  return log_factorial(n) - log_factorial(k) - log_factorial(n - k);
}

/// The terms of a tail fall at least as fast as a geometric series with their first `ratio`.
double log_tail(double log_first, double ratio) {
  return ratio >= 1 ? 0 : std::min(0.0, log_first - std::log1p(-ratio));
}

}  // namespace

double log_binomial_tail(double hits, double trials, double share) {
  if (share <= 0 || share >= 1 || hits <= trials * share) return 0;
  return log_tail(
      log_choose(trials, hits) + hits * std::log(share) + (trials - hits) * std::log1p(-share),
      (trials - hits) / (hits + 1) * share / (1 - share));
}

double log_hypergeometric_tail(double hits, double draws, double marked, double population) {
  if (hits * population <= draws * marked) return 0;
  const double others = population - marked;
  return log_tail(
      log_choose(marked, hits) + log_choose(others, draws - hits) - log_choose(population, draws),
      (marked - hits) * (draws - hits) / ((hits + 1) * (others - draws + hits + 1)));
}

}  // namespace rdmascope::incidents
