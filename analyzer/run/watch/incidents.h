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
  /// As `elapsed`.
  Nanos window_began = 0;
};

/// A fault, followed from one check to the next.
struct Incident {
  /// That of the finding that raised it. It stays when the finding is regrouped under another.
  std::string key;
  /// As last seen, without the ids of streams and findings, which mean nothing in other windows.
  Finding finding;
  /// The same as events give it. Empty once it has been cleared.
  Json json;
  /// The time from which the finding's own times count, and the number of that window.
  Nanos window_start = 0;
  std::uint64_t window = 0;
  /// The latest check found it, and the one before.
  bool present = false;
  bool was_present = false;
  bool open = false;
  /// Another incident's finding has taken it in. The two may yet part again within the window.
  bool replaced = false;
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
  std::string told_report_key;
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
  /// A finding of this check, and the incident that it belongs to.
  struct Match {
    const Finding* finding = nullptr;
    Incident* incident = nullptr;
    /// A new window has yet to gather what the incident knows, so this only keeps it open.
    bool is_fragment = false;
  };

  std::vector<Match> match(const CaptureReport& report);
  /// Gives the finding to the first incident of its rule that is free and `fits`.
  template <typename Fits>
  void seek(Match& match, Fits fits);
  bool follows(const Finding& finding, const Incident& incident) const;
  Incident& begin_incident(const Finding& finding);
  void take(const CaptureReport& report, const Match& match, Nanos step);
  void mark_replaced_by(const Incident& incident);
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
