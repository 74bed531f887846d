#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <new>

#include "base/text.h"
#include "command.h"
#include "help.h"
#include "output_file.h"
#include "signals.h"
#include "terminal.h"
#include "version.h"

namespace rdmascope {
namespace {

using Words = std::vector<std::string>;

/// A bare word that names no file and is close to a command was meant as that command.
void refuse_mistyped_command(const std::string& word) {
  if (word.size() < 3 ||
      word.find_first_not_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos ||
      access(word.c_str(), F_OK) == 0) {
    return;
  }
  std::vector<std::string_view> names;
  for (const Command* command : all_commands()) names.push_back(command->name);
  const std::string_view meant = nearest(word, names);
  std::string unshared{meant};
  for (const char letter : word) {
    const std::size_t at = unshared.find(letter);
    if (at != std::string::npos) unshared.erase(at, 1);
  }
  if (meant.size() - unshared.size() + 2 < std::max(word.size(), meant.size())) return;
  throw UsageError{
      fmt::format("'{}' is neither a command nor a file; did you mean {}?", word, meant)};
}

bool has_option(const Words& words, std::string_view option) {
  const auto end = std::find(words.begin(), words.end(), "--");
  return std::find(words.begin(), end, option) != end;
}

int dispatch(Words words, const Command*& command) {
  if (words.empty()) throw UsageError{"name a capture file, as in: rdmascope job.pcap"};
  bool help = has_option(words, "--help") || has_option(words, "-h");
  if (words[0] == "help") {
    help = true;
    words.erase(words.begin());
  }
  if (has_option(words, "--version") || has_option(words, "-V")) {
    print(fmt::format("rdmascope {}\n", version));
    return exit_clean;
  }
  if (!words.empty()) command = find_command(words[0]);
  if (command != nullptr) {
    words.erase(words.begin());
  } else if (!words.empty()) {
    refuse_mistyped_command(words[0]);
  }
  if (help) {
    const TextStyle style = standard_output_style();
    print(command != nullptr ? command_help(*command, style) : program_help(style));
    return exit_clean;
  }
  const Command& chosen = command != nullptr ? *command : *find_command("analyze");
  return chosen.run(Arguments{chosen.options, words});
}

/// Keeps a closed standard stream closed to its use, but takes its number, which the next file to
/// be opened would otherwise get.
void hold_closed_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int run_program(int count, char** words) {
  const Command* command = nullptr;
  try {
    return dispatch({words + 1, words + count}, command);
  } catch (const UsageError& error) {
    complain(fmt::format("{}\nTry 'rdmascope {}--help'.", error.what(),
                         command != nullptr ? fmt::format("{} ", command->name) : ""));
  } catch (const std::bad_alloc&) {
    std::fputs("rdmascope: out of memory; narrow the capture with --filter, --from or --until\n",
               stderr);
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return exit_trouble;
}

}  // namespace
}  // namespace rdmascope

int main(int count, char** words) {
  rdmascope::hold_closed_streams();
  rdmascope::install_signal_handlers();
  return rdmascope::run_program(count, words);
}
