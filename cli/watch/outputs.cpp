#include "watch/outputs.h"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

namespace rdmascope::watch {

Outputs::Outputs(Console& console, Tallies& tallies, const std::optional<std::string>& events,
                 std::optional<HookOptions> hook)
    : console_{console} {
  if (hook) hook_.emplace(std::move(*hook), console, tallies);
  if (!events) return;
  const std::string name = *events == "-" ? "standard output" : *events;
  const auto on_loss = [&console, &tallies, name](const std::string& cause) {
    ++tallies.lost_events;
    console.say_seldom("events", fmt::format("{}: events are being lost: {}", name, cause));
  };
  if (*events == "-") {
    events_.emplace(STDOUT_FILENO, on_loss);
  } else {
    events_.emplace(*events, on_loss);
  }
}

void Outputs::on_notice(const Notice& notice) {
  if (events_) events_->write(notice.json + '\n');
  if (hook_) hook_->offer(notice);
  console_.show(notice);
}

}  // namespace rdmascope::watch
