#pragma once

#include <optional>
#include <string>

#include "run/watch/listener.h"
#include "run/watch/metrics.h"
#include "watch/console.h"
#include "watch/hook.h"
#include "watch/line_writer.h"

namespace rdmascope::watch {

/// Hands what a watch tells to the console, the file of events and the hook.
class Outputs final : public Listener {
 public:
  /// `events` is a path, or "-" for standard output. Throws InputError.
  Outputs(Console& console, Tallies& tallies, const std::optional<std::string>& events,
          std::optional<HookOptions> hook);

  void on_notice(const Notice& notice) override;
  void on_message(const std::string& message) override { console_.say(message); }
  void on_status(const Status& status) override { console_.show(status); }

 private:
  Console& console_;
  std::optional<LineWriter> events_;
  std::optional<Hook> hook_;
};

}  // namespace rdmascope::watch
