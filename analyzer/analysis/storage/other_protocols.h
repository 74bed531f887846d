// Storage protocols that are only recognised, so that a report can say what it did not look into.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace rdmascope::storage {

enum class OtherProtocol : std::uint8_t { smb_direct, iser, lustre };

/// By OtherProtocol.
inline constexpr std::string_view other_protocol_keys[] = {"smb-direct", "iser", "lustre"};
inline constexpr std::string_view other_protocol_titles[] = {"SMB Direct", "iSER", "Lustre"};

/// Takes the captured start of a SEND, and its whole length.
std::optional<OtherProtocol> recognise_other(Bytes bytes, std::uint32_t length);

}  // namespace rdmascope::storage
