// Follow Stream: the data of a stream's requests and READ responses, once each, in PSN order.
//
// epan does not tell a follower that the capture has ended, so its list of records is kept right
// after every packet: one that fills a hole goes into the middle, and the hole's marker shrinks.
#include <fmt/format.h>

#include <cstdint>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "open_file.h"
#include "statistics/psn_unwrapper.h"
#include "statistics/statistics.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope::plugin {
namespace {

/// Fills one follow_info_t, whose list of records has the last of the stream at its head. Only GLib
/// is called here, which does not longjmp.
class Follower {
 public:
  /// False once Wireshark has begun again, with this stream or another.
  bool continues(const follow_info_t& out, const packet_info* info) const {
    return info->num > latest_frame_ && out.payload == head_;
  }

  void add(follow_info_t& out, const Packet& packet, const FrameNote& note,
           const packet_info* info) {
    out_ = &out;
    info_ = info;
    if (packet.kind == PacketKind::rdma) {
      add_packet(packet, note);
    } else if (out.payload == nullptr) {
      name_ends(packet, false, packet.dst_port);
      out.client_port = packet.src_port;
      write(insert(nullptr), false, {}, "[This stream is iWARP: use Follow TCP Stream]");
    }
    latest_frame_ = info->num;
    head_ = out.payload;
  }

 private:
  /// An unwrapped PSN, and whether the packet takes it up. A READ request leaves its own to the
  /// first response, and an ACK stands just before the PSN that is due next.
  using Place = std::pair<std::int64_t, bool>;
  /// A packet's links in the list, each null if there is nothing to show.
  struct Links {
    GList* hole_before = nullptr;
    GList* data = nullptr;
  };
  using Packets = std::map<Place, Links>;

  void add_packet(const Packet& packet, const FrameNote& note) {
    const OpcodeInfo& opcode = opcode_info(packet.opcode);
    if (opcode.role == Role::cnp || opcode.role == Role::unknown) return;
    const bool from_responder = opcode.role != Role::request;
    name_ends(packet, from_responder, packet.dest_qp);
    const bool is_ack = opcode.role == Role::acknowledge;
    // An ACK matters only as proof of packets that the capture missed.
    const bool proves_hole =
        (note.marks & mark::acked_unseen) != 0 && Syndrome{packet.syndrome}.is_ack();
    if ((is_ack && !proves_hole) || (note.marks & mark::duplicate) != 0) return;

    // Datagrams are numbered across all their destinations, so their order is that of arrival.
    const std::int64_t position =
        opcode.transport == Transport::ud ? std::ssize(packets_) : psns_.unwrap(packet.psn);
    const auto [at, is_new] =
        packets_.try_emplace(is_ack ? Place{position + 1, false}
                                    : Place{position, from_responder || opcode.verb != Verb::read});
    // A sound resend replaces what the receiver may have discarded.
    if (opcode.has_payload && packet.payload_length != 0 && (is_new || !packet.damaged())) {
      if (at->second.data == nullptr) at->second.data = insert(link_after(at));
      const std::size_t cut = packet.payload_length - packet.payload().size();
      write(at->second.data, from_responder, packet.payload(),
            cut == 0 ? "" : fmt::format("[{} cut by the capture]", counted(cut, "byte")));
    }
    if (!is_new) return;
    mark_hole_before(at);
    mark_hole_before(std::next(at));
  }

  void mark_hole_before(Packets::iterator at) {
    if (at == packets_.begin() || at == packets_.end()) return;
    const auto [before, taken] = std::prev(at)->first;
    const std::int64_t missing = at->first.first - before - (taken ? 1 : 0);
    GList*& link = at->second.hole_before;
    if (missing > 0) {
      if (link == nullptr) link = insert(at->second.data ? at->second.data : link_after(at));
      write(link, false, {}, fmt::format("[{} not in the capture]", counted(missing, "packet")));
    } else if (link != nullptr) {
      write(link, false, {}, "");
      g_byte_array_free(record_at(link).data, true);
      g_free(link->data);
      out_->payload = g_list_delete_link(out_->payload, std::exchange(link, nullptr));
    }
  }

  /// The first record of the packets after this one; null if they have none.
  GList* link_after(Packets::iterator at) const {
    for (++at; at != packets_.end(); ++at) {
      if (at->second.hole_before != nullptr) return at->second.hole_before;
      if (at->second.data != nullptr) return at->second.data;
    }
    return nullptr;
  }

  /// Adds an empty record that is shown just before `later`, or last if that is null.
  GList* insert(GList* later) {
    auto* record = g_new0(follow_record_t, 1);
    record->data = g_byte_array_new();
    if (later == nullptr) return out_->payload = g_list_prepend(out_->payload, record);
    GList* link = g_list_alloc();
    *link = {record, later->next, later};
    if (later->next != nullptr) later->next->prev = link;
    return later->next = link;
  }

  void write(GList* link, bool from_responder, Bytes bytes, std::string_view remark) {
    follow_record_t& record = record_at(link);
    out_->bytes_written[record.is_server ? 1 : 0] -= record.data->len;
    g_byte_array_set_size(record.data, 0);
    g_byte_array_append(record.data, bytes.data(), bytes.size());
    g_byte_array_append(record.data, reinterpret_cast<const guint8*>(remark.data()), remark.size());
    record.is_server = from_responder;
    record.packet_num = info_->num;
    record.abs_ts = info_->abs_ts;
    out_->bytes_written[from_responder ? 1 : 0] += record.data->len;
  }

  /// The requester is Wireshark's client, and QP numbers stand for ports.
  void name_ends(const Packet& packet, bool from_responder, std::uint32_t destination) {
    (from_responder ? out_->client_port : out_->server_port) = destination;
    if (out_->client_ip.type != AT_NONE) return;
    const auto name = [](address& end, const std::string& text) {
      alloc_address_wmem(nullptr, &end, AT_STRINGZ, static_cast<int>(text.size() + 1),
                         text.c_str());
    };
    name(out_->client_ip, (from_responder ? packet.dst : packet.src).text());
    name(out_->server_ip, (from_responder ? packet.src : packet.dst).text());
  }

  static follow_record_t& record_at(GList* link) {
    return *static_cast<follow_record_t*>(link->data);
  }

  follow_info_t* out_ = nullptr;
  const packet_info* info_ = nullptr;
  const GList* head_ = nullptr;
  FrameNumber latest_frame_ = 0;
  Packets packets_;
  PsnUnwrapper psns_;
};
std::map<const follow_info_t*, Follower> followers;

tap_packet_status follow_frame(void* listener, packet_info* info, epan_dissect_t*, const void*,
                               tap_flags_t) {
  auto* out = static_cast<follow_info_t*>(listener);
  Follower& follower = followers[out];
  if (!follower.continues(*out, info)) follower = {};
  const Session& session = *current_session();
  follower.add(*out, session.packet(), session.note(), info);
  return TAP_PACKET_DONT_REDRAW;
}

char* filter_by_index(guint stream, guint) { return g_strdup_printf("rdma.stream == %u", stream); }

char* filter_by_frame(epan_dissect_t*, packet_info* info, guint* stream, guint*) {
  *stream = stream_of(info);
  return *stream != no_stream ? filter_by_index(*stream, 0) : nullptr;
}

/// Addresses and 16-bit ports cannot name a stream, so tshark is made to refuse them.
char* filter_by_addresses(address*, address*, int, int) { return nullptr; }

char* queue_pair_text(wmem_allocator_t* scope, guint qp) {
  return wmem_strdup_printf(scope, "QP 0x%06x", qp);
}

}  // namespace

void register_follower(int protocol) {
  add_follower(protocol, "rdma", filter_by_frame, filter_by_index, filter_by_addresses,
               queue_pair_text, follow_frame);
  register_cleanup_routine([] { followers.clear(); });
}

}  // namespace rdmascope::plugin
