#include "analysis/evidence/counters/tool_output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>

#include "analysis/evidence/text/scan.h"

namespace rdmascope::evidence {
namespace {

constexpr std::chrono::seconds tool_time_limit{10};
constexpr std::size_t most_tool_output = 48U << 20;

/// Returns 0 or an errno. Its output and its errors both go to `output`.
int start_tool(std::vector<std::string>& command, int output, pid_t& child) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  int error = ENOENT;
  for (const char* folder : {"", "/usr/sbin/", "/sbin/"}) {
    const std::string program = folder + command[0];
    error = posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
    if (error != ENOENT) break;
  }
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Returns why it gave up; empty at the end of the output.
std::string gather_output(int descriptor, std::string& text) {
  const auto deadline = std::chrono::steady_clock::now() + tool_time_limit;
  while (std::chrono::steady_clock::now() < deadline) {
    pollfd waiting{descriptor, POLLIN, 0};
    if (poll(&waiting, 1, 200) <= 0) continue;
    char block[1U << 14];
    const ssize_t count = ::read(descriptor, block, sizeof block);
    if (count == 0) return {};
    if (count > 0) text.append(block, static_cast<std::size_t>(count));
    if (text.size() > most_tool_output) return "its output is too long";
  }
  return fmt::format("it did not finish in {} s", tool_time_limit.count());
}

}  // namespace

ToolOutput run_tool(std::vector<std::string> command) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return {.failure = std::strerror(errno)};
  pid_t child = 0;
  const int error = start_tool(command, ends[1], child);
  close(ends[1]);
  ToolOutput output;
  if (error == 0) output.failure = gather_output(ends[0], output.text);
  close(ends[0]);
  if (error != 0)
    return {.failure = error == ENOENT ? command[0] + " is not installed" : std::strerror(error)};
  int status = 0;
  if (!output.failure.empty()) {
    // One that is stuck in the kernel may never die, so it is not waited for.
    kill(child, SIGKILL);
  } else if (waitpid(child, &status, 0) == child && status != 0) {
    output.failure = before(trimmed(output.text), "\n").substr(0, 200);
    if (output.failure.empty()) output.failure = "it failed and gave no reason";
  }
  return output;
}

}  // namespace rdmascope::evidence
