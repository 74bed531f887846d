#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/report.h"
#include "run/watch/listener.h"

namespace rdmascope::watch {

/// Facts in mid-run take no account of packets still to come, so a finding must stand for this long
/// before it is raised.
inline constexpr Nanos settling_time = second;

/// When a window was judged.
struct Checkpoint {
  /// The last frame so far, and the present packet time.
  Moment now;
  /// Packet time since the watch began. It never goes back.
  Nanos elapsed = 0;
  /// Counts from 0.
  std::uint64_t window = 0;
};

/// A finding, followed by its key from one check to the next.
struct Incident {
  /// As last seen, without the ids of streams and findings, which mean nothing in other windows.
  Finding finding;
  /// The same as events give it. Empty once it has been cleared.
  Json json;
  /// The time from which the finding's own times count, and the number of that window.
  Nanos window_start = 0;
  std::uint64_t window = 0;
  /// The latest check found it.
  bool present = false;
  bool open = false;
  /// For how long it has stood, while it waits to be raised.
  std::optional<Nanos> settling;
  std::uint64_t times_raised = 0;
  Severity worst = Severity::off;

  /// The latest evidence, which older evidence that is told again does not pass.
  Moment evidence;
  // These times are Checkpoint::elapsed.
  Nanos grew_at = 0;
  Nanos alive_at = 0;
  Nanos told_at = 0;
  Nanos cleared_at = 0;
  std::optional<Nanos> clear_due_at;
  /// For how long it must be gone before it is cleared.
  Nanos hold = 0;

  /// What the last event said, and whether there has been more to say since.
  std::optional<Culprit> told_culprit;
  bool has_news = false;
};

/// Turns the findings of one check after another into events: each incident is raised once, updated
/// now and then, and cleared when it has been gone for a window's length.
class Incidents {
 public:
  Incidents(Nanos window_length, Listener& listener)
      : window_length_{window_length}, listener_{listener} {}

  /// Takes the warnings and errors of `report` that no waiver excuses.
  void observe(const CaptureReport& report, const Checkpoint& at);
  /// Raises all that is still settling, since no packet may come to settle it.
  void raise_settling();
  /// The window's facts are about to go. What has not settled is raised if there is enough for it.
  void end_window();
  /// After the last observe(): raises, updates or clears all that is left to tell.
  void finish();

  bool any_settling() const;
  /// Whether some incident has had new evidence within the settling time.
  bool any_growing() const;
  /// Those raised since the last call. They are valid until the next observe().
  std::vector<const Incident*> take_raised();
  /// By key. Cleared ones are remembered up to a cap.
  const std::map<std::string, Incident, std::less<>>& all() const { return incidents_; }
  /// By rule.
  const std::map<std::string, std::uint64_t, std::less<>>& raised() const { return raised_; }

 private:
  void take(const CaptureReport& report, const Finding& finding, Nanos step);
  void review(Incident& incident);
  void raise(Incident& incident);
  void clear(Incident& incident, std::string_view reason);
  void tell(Notice::Kind kind, Incident& incident, std::string_view reason = {});
  void forget_old();

  Nanos window_length_;
  Listener& listener_;
  Checkpoint at_;
  std::map<std::string, Incident, std::less<>> incidents_;
  std::map<std::string, std::uint64_t, std::less<>> raised_;
  std::vector<const Incident*> newly_raised_;
};

}  // namespace rdmascope::watch
