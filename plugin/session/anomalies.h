// The expert items that single packets raise.
#pragma once

#include <cstdint>
#include <span>

#include "dissect/field_list.h"
#include "model/frame_log.h"
#include "wire/packet.h"

namespace rdmascope::plugin {

/// An expert item that is raised on a field whose value lies in a range.
struct Anomaly {
  // Wireshark's groups and severities.
  enum class Group : std::uint8_t { sequence, response, checksum, protocol };
  enum class Level : std::uint8_t { chat, note, warning, error };

  const char* name;
  Group group;
  Level level;
  const char* text;
  const Field* field;
  std::uint64_t least = 0;
  std::uint64_t most = ~std::uint64_t{0};

  bool matches(const FieldValue& value) const {
    return value.field == field && value.number >= least && value.number <= most;
  }
};

std::span<const Anomaly> anomalies();

/// False only if no field of the packet can match an anomaly, which spares most packets the cost of
/// being described. anomalies_test.cpp checks this against every row of the table.
bool may_be_anomalous(const Packet& packet, const FrameNote& note);

}  // namespace rdmascope::plugin
