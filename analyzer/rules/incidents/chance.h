// How unlikely a count is by chance. Each gives the natural logarithm of an upper bound on the
// probability of that many or more.
#pragma once

namespace rdmascope::incidents {

/// `hits` of `trials`, each with probability `share`.
double log_binomial_tail(double hits, double trials, double share);
/// `hits` among `draws` from a `population` of which `marked` would be hits.
double log_hypergeometric_tail(double hits, double draws, double marked, double population);

}  // namespace rdmascope::incidents
