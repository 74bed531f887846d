// Puts an Ethernet frame inside the tunnels and link types that captures come in.
#pragma once

#include "support/trace.h"

namespace rdmascope::test {

enum class Wrapper {
  none,
  vlan,
  qinq,
  vxlan,
  gre,
  erspan1,
  erspan2,
  erspan3,
  mellanox_mirror,
  cooked,
  cooked2,
  erf,
  with_fcs
};
inline constexpr int wrapper_count = 13;

Record wrap(Record record, Wrapper wrapper);

/// The sFlow datagram in which a switch says that it dropped one RoCE packet from a full queue.
Record sflow_drop_notice();

}  // namespace rdmascope::test
