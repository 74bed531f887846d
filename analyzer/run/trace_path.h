#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "run/pipeline.h"

namespace rdmascope {

struct PathInput {
  std::string name;
  /// Called for each reading, of which there are several.
  std::function<std::unique_ptr<FrameSource>()> open;
};

/// One of the captures could not be read.
struct PathInputError : InputError {
  PathInputError(const InputError& error, std::string input)
      : InputError{error}, name{std::move(input)} {}
  /// As in its PathInput.
  std::string name;
};

/// Follows packets through two or more captures, given in path order. The facts are those of the
/// first capture, with `path` filled in, and with the damage and the paused links of the others.
/// `hooks.packet` sees the first capture. Throws PathInputError.
Facts trace_path(const std::vector<PathInput>& inputs, const RunOptions& options,
                 const RunHooks& hooks = {});

}  // namespace rdmascope
