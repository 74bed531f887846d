#include "dissect/summary.h"

#include <fmt/format.h>

#include <utility>

namespace rdmascope::plugin {
namespace {

[[gnu::noinline]] void remark_on_marks(std::uint16_t marks, std::string& remarks) {
  constexpr std::pair<std::uint16_t, const char*> texts[] = {
      {mark::retransmission, "[Retransmission] "},
      {mark::timeout, "[After timeout] "},
      {mark::gap, "[Previous packet not captured] "},
      {mark::out_of_order, "[Out-of-order] "},
      {mark::duplicate, "[Duplicate] "},
      {mark::duplicate_ack, "[Dup ACK] "},
      {mark::acked_unseen, "[ACKed unseen packet] "}};
  for (const auto& [bit, text] : texts) {
    if ((marks & bit) != 0) remarks += text;
  }
}

}  // namespace

const Summary& summarise(Session& session) {
  static Summary summary;
  summary.protocol = "other traffic";
  summary.remarks.clear();
  summary.line.clear();
  summary.details_at = 0;
  if (session.analyses() && (session.note().marks & mark::anomalies) != 0)
    remark_on_marks(session.note().marks, summary.remarks);
  if (session.resent_in() != 0) [[unlikely]]
    summary.remarks += fmt::format("[Had to be resent in #{}] ", session.resent_in());
  const Packet& packet = session.packet();
  if (packet.is_only_counted()) [[unlikely]] {
    summarise_counted(session, summary);
  } else if (packet.carrier != Carrier::none) {
    summarise_infiniband(session, summary);
  } else if (packet.kind == PacketKind::tcp && session.note().stream != no_stream) {
    summarise_iwarp(session, summary);
  } else {
    summarise_flow_control(session, summary);
  }
  return summary;
}

}  // namespace rdmascope::plugin
