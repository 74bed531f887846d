#pragma once

#include "capture/frame.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

/// The record that epan is dissecting, as the decoder takes it. Offsets into it are offsets into
/// `bytes`, which must be the whole frame.
Frame frame_of(tvbuff_t* bytes, const packet_info* info);
/// Which section of a pcapng file the record is in; 0 in other formats.
std::uint32_t section_of(const packet_info* info);

}  // namespace rdmascope::plugin
