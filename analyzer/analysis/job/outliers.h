// Finds the parties whose pauses outlast those of their peers by more than jitter explains. Each
// party's longest pause is held against the others' longest, its second against their second, and
// so on. That needs no common clock, and no knowledge of which pauses belong to one step.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/time.h"

namespace rdmascope::job {

/// One party. Each list of lengths has the longest first.
struct PauseProfile {
  /// Its sure pauses. Empty for one whose pauses may be waits.
  std::vector<Nanos> pauses;
  /// The same with those that are not sure.
  std::vector<Nanos> possible;
  /// Bounds on its own work, for judging others by: its silences, and for others of its role its
  /// pauses from when it had its input. Either may be empty.
  std::vector<Nanos> silences;
  std::vector<Nanos> spells;
  bool is_leaf = false;
  /// How much of the job it was watched for, in steps.
  double watched = 1;
  /// Some of its inputs and outputs are out of view.
  bool is_partial = false;
  /// It may show fewer steps than another does, so the shortness of its lists proves nothing.
  bool may_do_less = false;
  bool may_be_named = false;
};

struct Outlier {
  std::size_t profile = 0;
  /// By how much each of its pauses, from the longest on, outlasted those of the others.
  std::vector<Nanos> excess;
};

/// What a pause may outlast the others' by, through no fault of its party.
struct Allowance {
  Nanos margin = 0;
  /// For so many of the longest pauses, which may have begun a collective, a wider margin and the
  /// least that the jitter is taken to be.
  std::size_t starts = 0;
  Nanos start_margin = 0;
  Nanos start_jitter = 0;
};

/// Several are named only if they are at most `most`, and the rest are far behind.
std::vector<Outlier> find_outliers(std::span<const PauseProfile> profiles, Allowance allowance,
                                   std::size_t most = 1);

}  // namespace rdmascope::job
