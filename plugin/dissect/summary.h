// A frame in one line, for the Info column and the heading of our tree.
#pragma once

#include <string>

#include "session/session.h"

namespace rdmascope::plugin {

struct Summary {
  /// "RoCEv2", "iWARP", "PFC"
  const char* protocol = "";
  /// "[Retransmission] ": what is unusual. It goes before any other protocol's text.
  std::string remarks;
  /// "RC WRITE First QP=0x000012": what the stock dissector says too, where it can.
  std::string operation;
  /// " PSN=17 Len=1024": what the stock dissector leaves out.
  std::string details;
};

/// Of the frame last visited; valid until the next call.
const Summary& summarise(Session& session);

void summarise_infiniband(Session& session, Summary& summary);
void summarise_iwarp(Session& session, Summary& summary);
void summarise_flow_control(Session& session, Summary& summary);

}  // namespace rdmascope::plugin
