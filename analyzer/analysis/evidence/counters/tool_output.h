#pragma once

#include <string>
#include <vector>

namespace rdmascope::evidence {

struct ToolOutput {
  std::string text;
  /// Why there is no text; empty if the tool succeeded.
  std::string failure;
};

/// Runs a program, with no shell. It is looked for on the PATH and then in sbin, which an ordinary
/// user's PATH may lack. A stuck driver can block it, so it gets ten seconds.
ToolOutput run_tool(std::vector<std::string> command);

}  // namespace rdmascope::evidence
