#include "progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/text.h"
#include "terminal.h"

namespace rdmascope {

using namespace std::chrono_literals;

ProgressBar::ProgressBar(const std::string& label, std::string noun)
    : label_{printable(label.substr(label.rfind('/') + 1))},
      noun_{std::move(noun)},
      enabled_{is_terminal(STDERR_FILENO)},
      next_draw_{std::chrono::steady_clock::now() + 400ms} {}

void ProgressBar::update(std::uint64_t count, std::optional<double> share) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;
  std::string line = counted(count, noun_);
  if (share) {
    constexpr std::size_t cells = 24;
    const double done = std::clamp(*share, 0.0, 1.0);
    const std::string bar(static_cast<std::size_t>(done * cells), '#');
    line = fmt::format("[{:{}}] {:3.0f}%  {}", bar, cells, 100 * done, line);
  }
  // A line that wrapped could not be erased.
  if (line.size() + 2 + label_.size() < terminal_width(STDERR_FILENO)) line += "  " + label_;
  std::cerr << '\r' + line + "\x1b[K";
  drawn_ = true;
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace rdmascope
