// Follow Stream, and `-z follow,rdma`.
#include <map>

#include "open_file.h"
#include "statistics/follow/iwarp_follower.h"
#include "statistics/follow/psn_follower.h"
#include "statistics/statistics.h"

namespace rdmascope::plugin {
namespace {

int reverse_stream_field = -1;

/// The state behind one follow_info_t.
struct Follower {
  /// These two show when Wireshark has begun again, with this stream or another.
  FrameNumber latest_frame = 0;
  const GList* head = nullptr;

  PsnFollower by_psn;
  IwarpFollower iwarp;
};
std::map<const follow_info_t*, Follower> followers;
/// epan asks for the name of a port without saying whose it is.
bool followed_iwarp = false;

tap_packet_status follow_frame(void* listener, packet_info* info, epan_dissect_t*, const void*,
                               tap_flags_t) {
  auto* out = static_cast<follow_info_t*>(listener);
  Follower& follower = followers[out];
  if (info->num <= follower.latest_frame || out->payload != follower.head) follower = {};
  const Session& session = *current_session();
  Transcript transcript{*out, info};
  followed_iwarp = session.packet().kind == PacketKind::tcp;
  if (followed_iwarp) {
    follower.iwarp.add(session.packet(), transcript);
  } else if (session.packet().kind == PacketKind::rdma) {
    follower.by_psn.add(session.packet(), session.note(), transcript);
  }
  follower.latest_frame = info->num;
  follower.head = out->payload;
  return TAP_PACKET_DONT_REDRAW;
}

/// The two streams of an iWARP connection share its segments, so the follower needs those of both.
/// tshark asks for the filter before it has read the file.
char* filter_by_index(guint stream, guint) {
  const Session* session = current_session();
  if (session != nullptr && session->has_ended() && session->reverse_of(stream) == no_stream)
    return g_strdup_printf("rdma.stream == %u", stream);
  return g_strdup_printf("rdma.stream == %u || rdma.reverse_stream == %u", stream, stream);
}

char* filter_by_frame(epan_dissect_t*, packet_info* info, guint* stream, guint*) {
  *stream = stream_of(info);
  return *stream != no_stream ? filter_by_index(*stream, 0) : nullptr;
}

/// Addresses and 16-bit ports cannot name a stream, so tshark is made to refuse them.
char* filter_by_addresses(address*, address*, int, int) { return nullptr; }

char* port_text(wmem_allocator_t* scope, guint qp) {
  return wmem_strdup_printf(scope, followed_iwarp ? "%u" : "QP 0x%06x", qp);
}

}  // namespace

void register_follower(int protocol) {
  static hf_register_info field{&reverse_stream_field,
                                {"The other stream of this iWARP connection", "rdma.reverse_stream",
                                 FT_UINT32, BASE_DEC, nullptr, 0, nullptr, HFILL}};
  proto_register_field_array(protocol, &field, 1);
  add_follower(protocol, "rdma", filter_by_frame, filter_by_index, filter_by_addresses, port_text,
               follow_frame);
  register_cleanup_routine([] { followers.clear(); });
}

void add_reverse_stream_field(const Session& session, tvbuff_t* frame, proto_tree* tree) {
  const StreamId reverse = session.reverse_of(session.note().stream);
  if (reverse != no_stream && filtered_on(reverse_stream_field))
    proto_item_set_hidden(proto_tree_add_uint(tree, reverse_stream_field, frame, 0, 0, reverse));
}

}  // namespace rdmascope::plugin
