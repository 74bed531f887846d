#include "track/congestion/sender_watch.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rdmascope {
namespace {

constexpr std::uint32_t least_slice_packets = 3;
constexpr double least_slice_time = 5 * microsecond;
constexpr double smoothing = 7.0 / 8;
/// Slices after which the smoothed rate means something.
constexpr std::uint32_t settled_slices = 4;
/// The slices needed to tell a steady rate from a falling one, where the rate before is unknown.
constexpr std::uint32_t telling_slices = 24;
/// A gap this many times the usual, after a message, is the application's.
constexpr double idle_factor = 8;
/// A run of CNPs ends once both have passed with none.
constexpr Nanos run_gap = millisecond;
constexpr std::uint32_t run_gap_packets = 32;
/// Some NICs win back half of their rate after 300 µs without a CNP. Under pauses or behind a
/// queue, where CNPs come in bunches, that can pass unseen.
constexpr Nanos recovery_gap = 280 * microsecond;
constexpr double recovered_share = 0.9;
// From the DCQCN paper (Zhu et al., SIGCOMM 2015).
constexpr double alpha_gain = 1.0 / 256;
constexpr Nanos alpha_period = 55 * microsecond;

}  // namespace

void SenderWatch::Cuts::add(double ratio) {
  ++count;
  log_ratios += std::log(std::max(ratio, 1e-6));
}

double SenderWatch::Cuts::mean() const {
  return count == 0 ? 0 : 1 - std::exp(log_ratios / static_cast<double>(count));
}

SenderWatch::SenderWatch(const FlowHistory& history)
    : lead_in_{history.rate > 0 ? history.age : 0},
      first_rate_{history.rate},
      last_time_{history.age > 0 ? history.last_time : -1},
      slice_rate_{history.rate},
      best_rate_{history.rate} {}

void SenderWatch::on_data(Nanos time, std::uint32_t bytes, bool ends_message, bool marked,
                          Nanos held_until) {
  ++packets_since_cnp_;
  if (run_.cnps && time - last_cnp_ > run_gap && packets_since_cnp_ > run_gap_packets) close_run();
  const Nanos previous = std::exchange(last_time_, time);
  const bool after_message = std::exchange(last_ended_message_, ends_message);
  const bool held = previous <= held_until;
  run_.behind_queue |= marked;
  if (previous < 0 || time < previous) return;
  run_.paused |= held && run_.cnps;
  const auto gap = static_cast<double>(time - previous);
  const bool idle = after_message && slice_rate_ > 0 && gap > least_slice_time &&
                    gap > idle_factor * 8e9 * bytes / slice_rate_;
  // One long gap is silence; several in a row are a pace.
  if (held || (idle && !std::exchange(was_idle_, true))) return;
  was_idle_ = idle;
  slice_.bytes += bytes;
  slice_.time += gap;
  if (++slice_packets_ >= least_slice_packets && slice_.time >= least_slice_time) close_slice();
}

void SenderWatch::close_slice() {
  slice_rate_ = slice_.rate();
  smooth_ = {smoothing * smooth_.bytes + slice_.bytes, smoothing * smooth_.time + slice_.time};
  since_cnp_ = {since_cnp_.bytes + slice_.bytes, since_cnp_.time + slice_.time};
  slice_ = {};
  slice_packets_ = 0;
  if (++slices_ >= settled_slices) {
    const double rate = smooth_.rate();
    best_rate_ = std::max(best_rate_, rate);
    if (run_.cnps && (run_.lowest_rate == 0 || rate < run_.lowest_rate)) run_.lowest_rate = rate;
  } else if (slices_ == 1 && best_rate_ == 0) {
    // A flow that is cut at once never sustains the rate at which it began.
    best_rate_ = slice_rate_;
  }
  if (std::exchange(slice_straddles_cnp_, false)) return;

  if (rate_at_cnp_ > 0) {
    run_cuts_.add(slice_rate_ / rate_at_cnp_);
    measured_.add(slice_rate_ / rate_at_cnp_);
    expected_.add(expected_ratio_);
    rate_at_cnp_ = 0;
  }
  if (recovery_goal_ > 0 && slice_rate_ < recovery_goal_) {
    fell_ = true;
  } else if (fell_) {
    recovery_.add(last_time_ - last_cnp_);
    recovery_goal_ = 0;
    fell_ = false;
  }
}

void SenderWatch::on_cnp(Moment moment) {
  const Nanos gap = moment.time - last_cnp_;
  const bool obscured = run_.paused || (run_.behind_queue && lead_in_ == 0);
  if (run_.cnps &&
      (obscured ? gap > recovery_gap : gap > run_gap && packets_since_cnp_ > run_gap_packets)) {
    close_run();
  }
  if (last_cnp_ != 0 && moment.time > last_cnp_) {
    const Nanos quiet_periods = (moment.time - last_cnp_) / alpha_period;
    if (quiet_periods != 0) alpha_ *= std::pow(1 - alpha_gain, static_cast<double>(quiet_periods));
  }
  if (rate_at_cnp_ == 0) {
    rate_at_cnp_ = slice_rate_;
    expected_ratio_ = 1;
    slice_straddles_cnp_ = slice_packets_ != 0;
  }
  expected_ratio_ *= 1 - alpha_ / 2;
  run_.modelled_remainder *= 1 - alpha_ / 2;
  alpha_ = (1 - alpha_gain) * alpha_ + alpha_gain;
  if (!fell_) recovery_goal_ = recovered_share * slice_rate_;

  if (run_.cnps.count >= 3) {
    during_run_ = {during_run_.bytes + since_cnp_.bytes, during_run_.time + since_cnp_.time};
  }
  since_cnp_ = {};
  packets_since_cnp_ = 0;
  last_cnp_ = moment.time;
  run_.cnps.add(moment);
}

void SenderWatch::close_run() {
  run_.best_rate = best_rate_;
  // What came before says nothing of the flow's own pace if it was mostly a stall.
  run_.lead_in = first_rate_ >= best_rate_ / 2 ? lead_in_ : 0;
  const bool exactly_flat = slices_ >= 2 * settled_slices && run_.lowest_rate >= 0.995 * best_rate_;
  if (run_.lead_in != 0 || slices_ >= telling_slices || exactly_flat)
    run_.rate_during = during_run_.rate();
  run_.cut = run_cuts_.mean();
  if (run_.cnps.count > longest_run_.cnps.count) longest_run_ = run_;
  run_ = {};
  during_run_ = {};
  run_cuts_ = {};
}

void SenderWatch::finish(CongestedFlow& flow) {
  close_run();
  flow.longest_run = longest_run_;
  flow.cuts_measured = measured_.count;
  flow.measured_cut = measured_.mean();
  flow.expected_cut = expected_.mean();
  flow.recovery = recovery_;
}

}  // namespace rdmascope
