#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "dissect/fields.h"
#include "dissect/summary.h"
#include "wire/infiniband/bth.h"
#include "wire/infiniband/cm.h"
#include "wire/infiniband/mad.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::plugin {
namespace {

[[gnu::noinline]] void remark_on_packet(const Packet& packet, std::string& remarks) {
  const auto end = std::back_inserter(remarks);
  if (packet.icrc == CrcStatus::bad) remarks += "[Bad ICRC] ";
  if (packet.vcrc == CrcStatus::bad) remarks += "[Bad VCRC] ";
  if (packet.defect != Defect::none) remarks += "[Breaks the wire format] ";
  if (packet.kind != PacketKind::rdma) return;
  if (packet.ecn() == Ecn::congested) remarks += "[CE] ";
  const Syndrome syndrome{packet.syndrome};
  if (syndrome.is_rnr()) {
    // In the unit of the specification's table, and of a QP's min_rnr_timer.
    fmt::format_to(end, "[RNR NAK, wait {:.2f} ms] ", to_seconds(syndrome.rnr_wait()) * 1000);
  } else if (syndrome.is_sequence_nak() || syndrome.is_fatal()) {
    fmt::format_to(end, "[NAK, {}] ", name_of(nak_code_names, syndrome.code()));
  }
}

/// Builds the Info text of an RDMA packet. This runs for every frame, just after the stock
/// dissectors have filled the processor's caches, so it avoids fmt's code and lookup tables.
class Line {
 public:
  void add(std::string_view text) {
    std::memcpy(end_, text.data(), text.size());
    end_ += text.size();
  }
  void add_hex(std::uint32_t number, int digits) {
    while (digits-- != 0) {
      const unsigned digit = number >> 4 * digits & 15;
      *end_++ = static_cast<char>(digit + (digit < 10 ? '0' : 'a' - 10));
    }
  }
  void add_decimal(std::uint32_t number) {
    char* start = end_;
    do {
      *end_++ = static_cast<char>('0' + number % 10);
    } while ((number /= 10) != 0);
    std::reverse(start, end_);
  }
  std::string_view text() const { return {text_, end_}; }

 private:
  /// Twice the length of the longest line.
  char text_[160];
  char* end_ = text_;
};

[[gnu::noinline]] std::string_view cm_message_name(Session& session) {
  if (mad::in(session.packet()).empty()) return {};
  const FieldValue* message = find_value(session.fields(), cm::message);
  return message != nullptr ? name_of(cm::message.names, message->number) : "";
}

void name_operation(Session& session, Line& line) {
  const Packet& packet = session.packet();
  if (opcode_info(packet.opcode).role == Role::unknown) [[unlikely]] {
    line.add("Unknown opcode 0x");
    line.add_hex(packet.opcode, 2);
  } else {
    line.add(opcode_name(packet.opcode));
  }
  line.add(" QP=0x");
  line.add_hex(packet.dest_qp, 6);
  if (!is_management_qp(packet.dest_qp)) [[likely]]
    return;
  if (const std::string_view message = cm_message_name(session); !message.empty()) {
    line.add(" CM ");
    line.add(message);
  }
}

void add_details(const Packet& packet, Line& line) {
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (info.role == Role::cnp || (info.transport == Transport::ud && packet.dest_qp <= 1)) return;
  line.add(" PSN=");
  line.add_decimal(packet.psn.value());
  if (!info.has_payload) return;
  line.add(" Len=");
  line.add_decimal(packet.payload_length);
}

}  // namespace

void summarise_infiniband(Session& session, Summary& summary) {
  const Packet& packet = session.packet();
  summary.protocol = packet.carrier == Carrier::roce_v2   ? "RoCEv2"
                     : packet.carrier == Carrier::roce_v1 ? "RoCEv1"
                                                          : "InfiniBand";
  remark_on_packet(packet, summary.remarks);
  if (packet.kind != PacketKind::rdma) [[unlikely]] {
    return summary.set_operation(packet.kind == PacketKind::link_control ? "Link flow control"
                                 : packet.cut ? "Cut before the transport header"
                                              : "No transport header");
  }
  Line line;
  name_operation(session, line);
  summary.details_at = line.text().size();
  add_details(packet, line);
  summary.line = line.text();
}

}  // namespace rdmascope::plugin
