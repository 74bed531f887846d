// A conversation is a connection, so both of its streams. epan knows no QP numbers, so an endpoint
// is text that holds one: "192.0.2.1 QP 0x000012".
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "dissect/dissector.h"
#include "open_file.h"
#include "statistics/statistics.h"

namespace rdmascope::plugin {
namespace {

int any_endpoint_field = -1;
int src_endpoint_field = -1;
int dst_endpoint_field = -1;

struct Endpoints {
  std::string src;
  std::string dst;
};

/// Valid until the next call. QPs are paired by the end of the first pass, and left out until then.
const Endpoints& endpoints_of(const Session& session, const TappedFrame& frame) {
  static Endpoints endpoints;
  endpoints = {frame.src.text(), frame.dst.text()};
  const CaptureReport* report = session.report();
  if (report == nullptr || report->streams.find(frame.stream) == nullptr) return endpoints;
  const Stream& stream = report->streams[frame.stream];
  const auto append = [&](std::string& text, std::uint32_t qp) {
    text += stream.transport == Transport::iwarp ? fmt::format(" port {}", qp)
                                                 : fmt::format(" QP 0x{:06x}", qp);
  };
  const bool forward = frame.src == stream.src;
  append(forward ? endpoints.dst : endpoints.src, stream.dst_qp);
  if (stream.src_qp) append(forward ? endpoints.src : endpoints.dst, *stream.src_qp);
  return endpoints;
}

/// The dialog's Follow Stream button takes a row's id for a stream. Frames share a row only if they
/// have the same id, so it is the first stream between the two endpoints.
std::map<std::pair<std::string, std::string>, StreamId> conversation_ids;

[[gnu::noinline]] StreamId conversation_id(const Endpoints& ends, StreamId stream) {
  return conversation_ids.try_emplace(std::minmax(ends.src, ends.dst), stream).first->second;
}

address text_address(const std::string& text) {
  address result;
  set_address(&result, AT_STRINGZ, static_cast<int>(text.size() + 1), text.c_str());
  return result;
}

const char* endpoint_filter_field(conv_filter_type_e type) {
  switch (type) {
    case CONV_FT_SRC_ADDRESS:
      return "rdma.endpoint.src";
    case CONV_FT_DST_ADDRESS:
      return "rdma.endpoint.dst";
    case CONV_FT_ANY_ADDRESS:
      return "rdma.endpoint";
    default:
      return CONV_FILTER_INVALID;
  }
}

tap_packet_status count_conversation(void* table, packet_info* info, epan_dissect_t*,
                                     const void* data, tap_flags_t flags) {
  static ct_dissector_info_t filters{
      [](conv_item_t*, conv_filter_type_e type) { return endpoint_filter_field(type); }};
  const auto& frame = *static_cast<const TappedFrame*>(data);
  const Endpoints& ends = endpoints_of(*current_session(), frame);
  const address src = text_address(ends.src);
  const address dst = text_address(ends.dst);
  auto* conversations = static_cast<conv_hash_t*>(table);
  conversations->flags = flags;
  add_conversation_table_data_with_conv_id(conversations, &src, &dst, 0, 0,
                                           conversation_id(ends, frame.stream), 1,
                                           static_cast<int>(info->fd->pkt_len), &info->rel_ts,
                                           &info->abs_ts, &filters, CONVERSATION_NONE);
  return TAP_PACKET_REDRAW;
}

tap_packet_status count_endpoints(void* table, packet_info* info, epan_dissect_t*, const void* data,
                                  tap_flags_t flags) {
  static et_dissector_info_t filters{
      [](endpoint_item_t*, conv_filter_type_e type) { return endpoint_filter_field(type); }};
  const Endpoints& ends = endpoints_of(*current_session(), *static_cast<const TappedFrame*>(data));
  auto* endpoints = static_cast<conv_hash_t*>(table);
  endpoints->flags = flags;
  for (const bool sender : {true, false}) {
    const address end = text_address(sender ? ends.src : ends.dst);
    add_endpoint_table_data(endpoints, &end, 0, sender, 1, static_cast<int>(info->fd->pkt_len),
                            &filters, ENDPOINT_NONE);
  }
  return TAP_PACKET_REDRAW;
}

bool has_stream(packet_info* info) { return stream_of(info) != no_stream; }
char* stream_filter(packet_info* info) {
  return g_strdup_printf("rdma.stream == %u", stream_of(info));
}

}  // namespace

StreamId stream_of(const packet_info* info) {
  const Session* session = current_session();
  return session != nullptr && session->analyses() ? session->note_of(info->num).stream : no_stream;
}

void register_conversations(int protocol) {
  static hf_register_info fields[] = {
      {&any_endpoint_field,
       {"Endpoint", "rdma.endpoint", FT_STRING, BASE_NONE, nullptr, 0, nullptr, HFILL}},
      {&src_endpoint_field,
       {"Source endpoint", "rdma.endpoint.src", FT_STRING, BASE_NONE, nullptr, 0, nullptr, HFILL}},
      {&dst_endpoint_field,
       {"Destination endpoint", "rdma.endpoint.dst", FT_STRING, BASE_NONE, nullptr, 0, nullptr,
        HFILL}}};
  proto_register_field_array(protocol, fields, std::size(fields));
  register_conversation_table(protocol, true, count_conversation, count_endpoints);
  add_conversation_filter<has_stream, stream_filter>("rdma", "RDMA stream");
  register_cleanup_routine([] { conversation_ids.clear(); });
}

void add_endpoint_fields(const Session& session, tvbuff_t* frame, proto_tree* tree) {
  if (session.note().stream == no_stream ||
      !(filtered_on(any_endpoint_field) || filtered_on(src_endpoint_field) ||
        filtered_on(dst_endpoint_field))) {
    return;
  }
  const Endpoints& ends =
      endpoints_of(session, {session.note().stream, session.packet().src, session.packet().dst});
  const auto add = [&](int field, const std::string& text) {
    if (filtered_on(field)) {
      proto_item_set_hidden(proto_tree_add_string(tree, field, frame, 0, 0, text.c_str()));
    }
  };
  add(src_endpoint_field, ends.src);
  add(dst_endpoint_field, ends.dst);
  add(any_endpoint_field, ends.src);
  add(any_endpoint_field, ends.dst);
}

}  // namespace rdmascope::plugin
