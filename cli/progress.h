#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace rdmascope {

/// A line on standard error, if that is a terminal and the work takes a while. It erases itself.
class ProgressBar {
 public:
  explicit ProgressBar(const std::string& label, std::string noun = "frame");
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(std::uint64_t count, std::optional<double> share);
  void erase();
  /// For RunHooks::progress.
  std::function<void(std::uint64_t, std::optional<double>)> hook() {
    return [this](std::uint64_t count, std::optional<double> share) { update(count, share); };
  }

 private:
  std::string label_;
  std::string noun_;
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace rdmascope
