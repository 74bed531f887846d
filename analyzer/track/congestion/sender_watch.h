#pragma once

#include <cstdint>

#include "model/fabric/congestion_facts.h"

namespace rdmascope {

/// What a flow was doing when it first met congestion.
struct FlowHistory {
  /// Bits a second; 0 when unknown.
  double rate = 0;
  /// How long it had been sending.
  Nanos age = 0;
  Nanos last_time = 0;
};

/// Measures one flow's sending rate around the CNPs that it gets.
class SenderWatch {
 public:
  explicit SenderWatch(const FlowHistory& history);

  /// A gap that starts before `held_until` may be the work of a pause.
  void on_data(Nanos time, std::uint32_t bytes, bool ends_message, bool marked, Nanos held_until);
  void on_cnp(Moment moment);
  void finish(CongestedFlow& flow);

 private:
  /// Bytes over time.
  struct Meter {
    double bytes = 0;
    double time = 0;

    double rate() const { return time > 0 ? 8e9 * bytes / time : 0; }
  };

  /// Falls of the rate, as logarithms, so that noise up and down cancels.
  struct Cuts {
    std::uint64_t count = 0;
    double log_ratios = 0;

    void add(double ratio);
    double mean() const;
  };

  void close_slice();
  void close_run();

  Nanos lead_in_;
  double first_rate_;
  Nanos last_time_;
  bool last_ended_message_ = false;
  bool was_idle_ = false;
  /// A slice is the fewest packets that give a rate.
  Meter slice_;
  std::uint32_t slice_packets_ = 0;
  std::uint32_t slices_ = 0;
  bool slice_straddles_cnp_ = false;
  double slice_rate_;
  Meter smooth_;
  double best_rate_;

  CnpRun run_;
  CnpRun longest_run_;
  Meter during_run_;
  Meter since_cnp_;
  std::uint32_t packets_since_cnp_ = 0;
  Nanos last_cnp_ = 0;
  double alpha_ = 1;

  /// The rate before a CNP whose effect is still to be measured, or 0; and what the model leaves.
  double rate_at_cnp_ = 0;
  double expected_ratio_ = 1;
  Cuts run_cuts_;
  Cuts measured_;
  Cuts expected_;
  /// The rate to which the flow has yet to return, or 0.
  double recovery_goal_ = 0;
  bool fell_ = false;
  Durations recovery_;
};

}  // namespace rdmascope
