#include "dissect/columns.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>

#include "dissect/summary.h"

namespace rdmascope::plugin {
namespace {

/// How far the stock dissectors got.
enum class Reached { carrier, transport, upper_protocol };

Reached stock_reach(const packet_info* info) {
  static const int transports[] = {
      proto_get_id_by_filter_name("infiniband"), proto_get_id_by_filter_name("infiniband_link"),
      proto_get_id_by_filter_name("iwarp_mpa"),  proto_get_id_by_filter_name("iwarp_ddp_rdmap"),
      proto_get_id_by_filter_name("macc"),       proto_get_id_by_filter_name("lldp")};
  static const int ours = proto_get_id_by_filter_name("rdma");
  static const int data = proto_get_id_by_filter_name("data");
  bool passed_another = false;
  for (wmem_list_frame_t* layer = wmem_list_tail(info->layers); layer != nullptr;
       layer = wmem_list_frame_prev(layer)) {
    const int protocol = GPOINTER_TO_INT(wmem_list_frame_data(layer));
    if (std::find(std::begin(transports), std::end(transports), protocol) != std::end(transports)) {
      return passed_another ? Reached::upper_protocol : Reached::transport;
    }
    passed_another = passed_another || (protocol != ours && protocol != data);
  }
  return Reached::carrier;
}

/// Stock lacks some opcodes, and takes a packet cut by the snap length for a malformed one.
bool stock_gave_up(const Packet& packet, std::string_view text) {
  if (packet.kind != PacketKind::rdma)
    return packet.kind == PacketKind::mrc || packet.kind == PacketKind::trimmed_rdma;
  if (packet.cut && text.find("Invalid Packet Length") != text.npos) return true;
  return opcode_info(packet.opcode).role != Role::unknown &&
         text.find("Unknown OpCode") != text.npos;
}

[[gnu::noinline]] void write_address(column_info* columns, int column, const Address& address) {
  static std::string text;
  text = address.text();
  col_add_str(columns, column, text.c_str());
}

/// Our remarks, without the reason for a NAK if the stock dissector gives it too.
[[gnu::noinline]] const char* remarks_beside(const std::string& remarks, const char* stock_text) {
  constexpr std::string_view lead = "[NAK, ";
  const std::size_t at = remarks.find(lead);
  if (at == std::string::npos || stock_text == nullptr) return remarks.c_str();
  const std::size_t length = remarks.find(']', at) - at - lead.size();
  const std::string reason = absl::AsciiStrToLower(remarks.substr(at + lead.size(), length));
  static std::string shorter;
  shorter = remarks;
  if (absl::AsciiStrToLower(stock_text).find(reason) != std::string::npos)
    shorter.replace(at, lead.size() + length, "[NAK");
  return shorter.c_str();
}

}  // namespace

[[gnu::flatten, gnu::hot]] void write_columns(Session& session, packet_info* info) {
  column_info* columns = info->cinfo;
  const Summary& summary = summarise(session);
  const Reached reached = stock_reach(info);
  if (info->src.type == AT_NONE && session.packet().src.is_set()) {
    write_address(columns, COL_DEF_SRC, session.packet().src);
    write_address(columns, COL_DEF_DST, session.packet().dst);
  }
  const char* info_text = col_get_text(columns, COL_INFO);
  const std::string_view stock_text = info_text != nullptr ? info_text : "";
  const bool take_over = reached == Reached::carrier ? !summary.line.empty()
                                                     : stock_gave_up(session.packet(), stock_text);
  if (take_over) {
    if (reached == Reached::carrier) {
      // TCP puts its own remarks behind a column fence, which keeps them in front of ours.
      col_set_str(columns, COL_PROTOCOL, summary.protocol);
    } else {
      col_clear_fence(columns, COL_INFO);
    }
    col_add_str(columns, COL_INFO, summary.line.c_str());
  } else if (reached == Reached::transport && *summary.details() != '\0') {
    col_append_str(columns, COL_INFO, summary.details() + (stock_text.ends_with(' ') ? 1 : 0));
  }
  if (summary.remarks.empty()) return;
  col_prepend_fstr(columns, COL_INFO, "%s",
                   remarks_beside(summary.remarks, col_get_text(columns, COL_INFO)));
}

}  // namespace rdmascope::plugin
