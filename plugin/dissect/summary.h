// A frame in one line, for the Info column and the heading of our tree.
#pragma once

#include <string>
#include <string_view>

#include "session/session.h"

namespace rdmascope::plugin {

struct Summary {
  /// "RoCEv2", "iWARP", "PFC"
  const char* protocol = "";
  /// "[Retransmission] ": what is unusual. It goes before any other protocol's text.
  std::string remarks;
  /// "RC WRITE First QP=0x000012 PSN=17 Len=1024". It starts with the operation, which the stock
  /// dissector names too where it can, and ends with details that the stock dissector leaves out.
  std::string line;
  std::size_t details_at = 0;

  void set_operation(std::string_view operation) { details_at = line.assign(operation).size(); }
  /// " PSN=17 Len=1024"
  const char* details() const { return line.c_str() + details_at; }
};

/// Summarises the frame last visited. The result is valid until the next call.
const Summary& summarise(Session& session);

void summarise_infiniband(Session& session, Summary& summary);
void summarise_counted(Session& session, Summary& summary);
void summarise_iwarp(Session& session, Summary& summary);
void summarise_flow_control(Session& session, Summary& summary);

}  // namespace rdmascope::plugin
