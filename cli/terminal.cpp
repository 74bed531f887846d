#include "terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "base/text.h"

namespace rdmascope {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool is_terminal(int descriptor) {
  return isatty(descriptor) == 1 && environment("TERM") != "dumb";
}

std::size_t terminal_width(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                      : TextStyle{}.width;
}

bool wants_colour(int descriptor) {
  return is_terminal(descriptor) && environment("NO_COLOR").empty();
}

TextStyle standard_output_style() {
  return {.colour = wants_colour(STDOUT_FILENO),
          .width = std::clamp<std::size_t>(terminal_width(STDOUT_FILENO), 40, 120),
          .terminal = is_terminal(STDOUT_FILENO)};
}

void complain(std::string_view message) {
  std::string text = "rdmascope: ";
  while (!message.empty()) {
    const std::string_view line = message.substr(0, message.find('\n'));
    text += printable(line) + '\n';
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  }
  std::cerr << text;
}

}  // namespace rdmascope
