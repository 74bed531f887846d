#pragma once

#include <span>

#include "model/finding.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

void register_finding_items(int protocol, expert_module_t* module);
/// Puts the finding's expert items, text and filter under `item`, which may be null.
void draw_finding(const Finding& finding, tvbuff_t* frame, packet_info* info, proto_item* item);
/// Raises the status bar's expert light to the findings' severities, outside any frame.
void light_expert_level(std::span<const Finding> findings);

}  // namespace rdmascope::plugin
