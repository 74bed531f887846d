// A DCQCN sender (Zhu et al., SIGCOMM 2015), without the byte counter.
#pragma once

#include <algorithm>

#include "support/fabric/network.h"

namespace rdmascope::test::fabric {

class ReactionPoint {
 public:
  explicit ReactionPoint(const Dcqcn& settings) : settings_{settings} {}

  /// As a share of the link's speed.
  double rate(Picos now) {
    catch_up(now);
    return rate_;
  }

  void on_cnp(Picos now) {
    catch_up(now);
    if (settings_.forgets_alpha && rate_ > 0.999) alpha_ = 1;
    if (!limited_) next_alpha_ = now + picos(settings_.alpha_period);
    limited_ = notified_ = true;
    // Cuts in quick succession keep the target of the first.
    if (increases_ != 0) target_ = rate_;
    rate_ = std::max(rate_ * (1 - alpha_ / 2), least_rate);
    increases_ = 0;
    next_increase_ = now + picos(settings_.increase_period);
  }

 private:
  static constexpr double least_rate = 0.002;
  static constexpr double additive_step = 0.005;
  static constexpr int fast_recovery_steps = 5;

  void catch_up(Picos now) {
    for (; limited_ && next_alpha_ <= now; next_alpha_ += picos(settings_.alpha_period)) {
      alpha_ += settings_.alpha_gain * ((notified_ ? 1 : 0) - alpha_);
      notified_ = false;
    }
    for (; limited_ && next_increase_ <= now; next_increase_ += picos(settings_.increase_period)) {
      if (++increases_ > fast_recovery_steps) target_ = std::min(target_ + additive_step, 1.0);
      rate_ = (rate_ + target_) / 2;
    }
  }

  const Dcqcn& settings_;
  bool limited_ = false;
  bool notified_ = false;
  double rate_ = 1;
  double target_ = 1;
  double alpha_ = 1;
  int increases_ = 0;
  Picos next_alpha_ = 0;
  Picos next_increase_ = 0;
};

}  // namespace rdmascope::test::fabric
