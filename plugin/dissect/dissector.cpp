// A postdissector: it runs after the stock dissectors, and neither replaces nor needs them.
#include "dissect/dissector.h"

#include "dissect/columns.h"
#include "dissect/experts.h"
#include "dissect/fields.h"
#include "dissect/tree.h"
#include "open_file.h"
#include "statistics/statistics.h"

namespace rdmascope::plugin {
namespace {

int dissected_protocol = -1;
/// epan records a protocol layer for each call of a protocol's dissector, which costs more than
/// ruling out an unrelated frame. So the postdissector is registered under this helper protocol,
/// and the "rdma" protocol's own dissector is called only to draw.
int postdissector_protocol = -1;
dissector_handle_t drawing = nullptr;
int frame_tap = -1;

void tap_frame(const Session& session, packet_info* info) {
  if (session.note().stream == no_stream || !have_tap_listener(frame_tap)) return;
  auto* tapped = wmem_new(info->pool, TappedFrame);
  *tapped = {session.note().stream, session.packet().src, session.packet().dst};
  tap_queue_packet(frame_tap, info, tapped);
}

int draw_frame(tvbuff_t* frame, packet_info* info, proto_tree* tree, void* data) {
  Session& session = *static_cast<Session*>(data);
  // Expert items are counted and tapped even where there is no tree.
  if (proto_field_is_referenced(tree, dissected_protocol) || session.may_need_expert()) {
    proto_tree* ours = draw_tree(session, frame, info, tree);
    add_endpoint_fields(session, frame, ours);
    if (session.packet().kind == PacketKind::tcp) add_reverse_stream_field(session, frame, ours);
  }
  return static_cast<int>(tvb_captured_length(frame));
}

[[gnu::hot]] int dissect_whole_frame(tvbuff_t* frame, packet_info* info, proto_tree* tree, void*) {
  Session* session = visit_frame(frame, info);
  if (session == nullptr) return 0;
  // The first pass of tshark -2 has no tree, columns or taps, so there is nothing to draw. The GUI
  // counts expert items even in such a pass.
  static const bool in_tshark = host_is_tshark();
  if (in_tshark && tree == nullptr && info->cinfo == nullptr && !tap_listeners_require_dissection())
    return 0;
  if (session->packet().carrier == Carrier::none && session->fields().empty()) return 0;

  if (info->cinfo != nullptr) {
    write_columns(*session, info);
    refresh_column_fields(tree, info->cinfo);
  }
  if (tree != nullptr || session->may_need_expert())
    call_dissector_only(drawing, frame, info, tree, session);
  tap_frame(*session, info);
  return static_cast<int>(tvb_captured_length(frame));
}

/// For Decode As. It keeps other dissectors off the payload; the postdissector draws it.
int claim_udp_payload(tvbuff_t* payload, packet_info* info, proto_tree*, void*) {
  if (info->match_uint != info->destport) return 0;
  add_roce_port(info->destport);
  return static_cast<int>(tvb_captured_length(payload));
}

int claim_tcp_payload(tvbuff_t* payload, packet_info*, proto_tree*, void*) {
  return static_cast<int>(tvb_captured_length(payload));
}

}  // namespace

void register_dissection(int protocol) {
  dissected_protocol = protocol;
  // A filter on this name would match no frame, so the name is one that nobody types by mistake.
  postdissector_protocol =
      proto_register_protocol_in_name_only("Postdissector of RDMA", "Postdissector of RDMA",
                                           "postdissector_of_rdma", protocol, FT_PROTOCOL);
  register_fields(protocol);
  register_experts(protocol);
  frame_tap = register_tap("rdma");
}

void attach_dissectors() {
  constexpr guint32 mellanox_mirror = 0x8949;
  drawing = create_dissector_handle(draw_frame, dissected_protocol);
  register_postdissector(create_dissector_handle(dissect_whole_frame, postdissector_protocol));
  dissector_add_for_decode_as("udp.port",
                              create_dissector_handle(claim_udp_payload, dissected_protocol));
  dissector_add_for_decode_as("tcp.port",
                              create_dissector_handle(claim_tcp_payload, dissected_protocol));
  // The mirror's payload is an Ethernet frame, which stock dissectors can take from there.
  if (dissector_get_uint_handle(find_dissector_table("gre.proto"), mellanox_mirror) == nullptr) {
    dissector_add_uint("gre.proto", mellanox_mirror, find_dissector("eth_withoutfcs"));
  }
}

}  // namespace rdmascope::plugin
