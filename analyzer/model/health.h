#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rdmascope {

/// What a capture shows as a whole, from the best to the worst.
enum class Health : std::uint8_t {
  /// The only case in which a report may say that nothing is wrong.
  healthy,
  /// Traffic was paused, marked or at line rate for much of its time.
  held_up,
  /// Something is unanswered, undecoded or past a cap.
  unproven,
  /// There is a warning or an error.
  faulty,
};

/// By Health.
inline constexpr std::string_view health_names[] = {"healthy", "held-up", "unproven", "faulty"};

constexpr std::string_view health_name(Health health) {
  return health_names[static_cast<int>(health)];
}

/// Something other than a finding that keeps a capture from being healthy.
struct HealthReason {
  /// `held_up` or `unproven`.
  Health health = Health::unproven;
  /// Whole sentences, already printable.
  std::string text;
};

}  // namespace rdmascope
