#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rdmascope {

/// Bytes, from "500M", "1.5 GB" or "64MiB", for the option `name`. Throws UsageError.
std::uint64_t size_option(std::string_view name, const std::string& text);

}  // namespace rdmascope
