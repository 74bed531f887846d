#include "watch/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/text/layout.h"
#include "terminal.h"

namespace rdmascope::watch {
namespace {

constexpr char erase_status[] = "\r\x1b[K";

/// The most important first, since a narrow terminal shows only some.
std::vector<std::string> status_parts(const Status& status, double frames_a_second) {
  std::vector<std::string> parts;
  if (status.link_up == false) parts.emplace_back("link down");
  parts.push_back(status.open_errors + status.open_warnings == 0
                      ? "no open incident"
                      : fmt::format("open: {}, {}", counted(status.open_errors, "error"),
                                    counted(status.open_warnings, "warning")));
  parts.push_back(fmt::format("{} ({}/s)", counted(status.frames, "frame"),
                              grouped(std::llround(frames_a_second))));
  parts.push_back(status.dropped ? grouped(*status.dropped) + " dropped" : "drops unknown");
  if (status.ring_bytes)
    parts.push_back("ring " + human_bytes(static_cast<double>(*status.ring_bytes)));
  if (status.now != 0) parts.push_back(utc_time(status.now).substr(11, 8) + " UTC");
  return parts;
}

}  // namespace

Console::Console(std::string source_name)
    : source_name_{std::move(source_name)},
      shows_status_{is_terminal(STDERR_FILENO)},
      colour_{wants_colour(STDERR_FILENO)} {}

Console::~Console() { end_with({}); }

void Console::write_above_status(const std::string& text) {
  const std::scoped_lock lock{mutex_};
  writer_.write(status_line_.empty() ? text : erase_status + text + status_line_);
}

void Console::show(const Notice& notice) {
  const bool alarming = notice.kind == Notice::Kind::raised;
  const std::string text =
      is_terminal(STDERR_FILENO)
          ? wrapped(notice.headline, std::max<std::size_t>(terminal_width(STDERR_FILENO), 40), "",
                    2)
          : notice.headline + '\n';
  write_above_status(alarming ? painted(text, severity_ink(notice.severity), {.colour = colour_})
                              : text);
}

void Console::say(const std::string& message) {
  write_above_status(fmt::format("rdmascope: {}\n", printable(message)));
}

void Console::say_seldom(const std::string& topic, const std::string& message) {
  {
    const std::scoped_lock lock{mutex_};
    const auto [entry, is_new] = said_at_.try_emplace(topic);
    if (!is_new && Clock::now() - entry->second < std::chrono::minutes{1}) return;
    entry->second = Clock::now();
  }
  say(message);
}

void Console::show(const Status& status) {
  const std::scoped_lock lock{mutex_};
  if (!shows_status_ || writer_.is_behind()) return;
  const double seconds = std::chrono::duration<double>{Clock::now() - status_shown_at_}.count();
  if (seconds < (status_line_.empty() ? 0.05 : 0.5)) return;
  status_shown_at_ = Clock::now();
  const auto frames =
      static_cast<double>(status.frames - std::exchange(frames_shown_, status.frames));
  const std::size_t width = terminal_width(STDERR_FILENO);
  std::string line = display_width(source_name_) < width / 4 ? source_name_ : "watch";
  for (const std::string& part : status_parts(status, frames / seconds)) {
    // A line that wraps could not be erased.
    if (display_width(line) + 3 + display_width(part) >= width) break;
    line += " | " + part;
  }
  status_line_ = std::move(line);
  writer_.write(erase_status + status_line_);
}

void Console::end_with(const std::string& text) {
  const std::scoped_lock lock{mutex_};
  shows_status_ = false;
  if (!std::exchange(status_line_, {}).empty()) writer_.write(erase_status);
  if (!text.empty()) writer_.write(text);
}

}  // namespace rdmascope::watch
