#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "analysis/storage/command.h"

namespace rdmascope::storage {

/// Operations by their number. One that is not listed is named by a prefix and that number.
class OperationTable {
 public:
  OperationTable(std::string_view prefix,
                 std::initializer_list<std::pair<std::uint8_t, Operation>> known) {
    for (std::size_t code = 0; code < operations_.size(); ++code) {
      numbered_[code] = fmt::format("{} {:#04x}", prefix, code);
      // Nothing says how long it should take, or that the target must support it.
      operations_[code] = {numbered_[code], Operation::lengthy, /*probes=*/true};
    }
    for (const auto& [code, operation] : known) operations_[code] = operation;
  }
  OperationTable(const OperationTable&) = delete;
  OperationTable& operator=(const OperationTable&) = delete;

  /// Null past the table's end.
  const Operation* find(std::uint32_t code) const {
    return code < operations_.size() ? &operations_[code] : nullptr;
  }

 private:
  std::array<std::string, 256> numbered_;
  std::array<Operation, 256> operations_;
};

}  // namespace rdmascope::storage
