// What following PSNs and handshakes found. Like episodes are tallied, so these facts grow with the
// number of streams and not with the number of packets.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "model/episodes.h"
#include "model/observation.h"
#include "model/sightings.h"
#include "model/silence_facts.h"
#include "wire/address.h"
#include "wire/infiniband/opcode.h"
#include "wire/packet.h"

namespace rdmascope {

/// Why a stream stopped making progress, as far as the tap shows.
enum class LossCause : std::uint8_t {
  lost_before_tap,
  lost_after_tap,
  /// Seen with a bad CRC, and so discarded.
  corrupted,
  /// Resent promptly, but the NAK or the original is out of sight.
  lost_somewhere,
  response_lost_before_tap,
  response_lost_after_tap,
  /// A gap on UC, which nothing repairs.
  unreliable_gap,
  /// A late packet drew a NAK.
  reordered,
  receiver_not_ready,
  timeout_data_lost,
  timeout_ack_lost,
  timeout_nothing_lost,
  timeout_unexplained,
};

/// Losses of one cause.
struct LossTally {
  Sightings events;
  std::uint64_t resent_packets = 0;
  Nanos time_lost = 0;
  /// The silence before a timeout's resend, or the wait that an RNR NAK asked for.
  Nanos shortest_wait = latest_time;
  Nanos longest_wait = 0;
  Episodes episodes;

  void add(const LossTally& other) {
    events.add(other.events);
    resent_packets += other.resent_packets;
    add_time(time_lost, other.time_lost);
    shortest_wait = std::min(shortest_wait, other.shortest_wait);
    longest_wait = std::max(longest_wait, other.longest_wait);
    episodes.add(other.episodes);
  }
};

/// The stretch of traffic in which resends after loss were densest.
struct ReplayBurst {
  Span span;
  std::uint64_t rewinds = 0;
  std::uint64_t resent_packets = 0;
  /// Data packets sent in the stretch, resends included.
  std::uint64_t packets = 0;
};

/// Counts of packets sent up to two moments.
struct PacketRange {
  std::uint64_t before = 0;
  std::uint64_t after = 0;
};

/// What became of PSNs that were missing at first and never resent.
struct GapFates {
  Sightings late_originals;
  /// Acknowledged and never captured.
  Sightings capture_missed;
  /// Never captured, and nothing more is known.
  Sightings undetermined;
  /// What the packets that the capture missed must have carried. Their stream's counts include it.
  std::uint64_t missed_messages = 0;
  std::uint64_t missed_bytes = 0;

  explicit operator bool() const { return late_originals || capture_missed || undetermined; }
  void add(const GapFates& other) {
    late_originals.add(other.late_originals);
    capture_missed.add(other.capture_missed);
    undetermined.add(other.undetermined);
    missed_messages += other.missed_messages;
    missed_bytes += other.missed_bytes;
  }
};

/// All that went wrong on one stream.
struct StreamLosses : GapFates {
  StreamId stream = 0;
  std::map<LossCause, LossTally> by_cause;
  ReplayBurst worst_burst;
  /// All its resends after loss.
  ReplayBurst replays;
  /// The first packet of each replay.
  Sightings rewinds;
};

/// A field that differed when traffic resumed, which is a sign of a new path.
struct PathChange {
  enum class Field : std::uint8_t { ttl, src_port };
  Field field = Field::ttl;
  std::uint16_t before = 0;
  std::uint16_t after = 0;
};

struct Request {
  Moment moment;
  Verb verb = Verb::other;
  std::uint32_t length = 0;
  std::uint32_t rkey = 0;
  std::uint64_t virtual_address = 0;
  /// False for a SEND whose end had not been seen.
  bool length_known = true;
};

/// Requests that were retried after silence.
struct Stall {
  StreamId stream = 0;
  /// From the first unanswered packet to the recovery, or to the last retry.
  Span span;
  std::uint32_t psn = 0;
  /// The first packet of each retry.
  Sightings retries;
  /// The mean wait before a retry, and the extremes.
  Nanos interval = 0;
  Nanos shortest_wait = 0;
  Nanos longest_wait = 0;
  std::uint64_t resent_packets = 0;
  /// Packets that were outstanding.
  std::uint64_t packets_waiting = 0;
  bool recovered = false;
  /// The stream had made progress before.
  bool answered_before = false;
  /// Responses passed the tap and still the requester retried.
  bool answers_pass_tap = false;
  /// The peer answered no stream of this host meanwhile.
  bool peer_silent = false;
  /// Payload of the packet that does not get through, and the largest that ever did.
  std::uint32_t stuck_size = 0;
  std::uint32_t largest_answered = 0;
  /// How many streams the sender had opened to this peer.
  std::uint32_t streams_to_peer = 0;
  std::optional<PathChange> path_change;
};

struct FatalNak {
  StreamId stream = no_stream;
  Moment moment;
  Address requester;
  Address responder;
  std::uint8_t code = 0;
  std::uint32_t psn = 0;
  /// Absent when it precedes the capture.
  std::optional<Request> request;
  /// Payload of the refused packet, and the largest accepted before it.
  std::uint32_t packet_size = 0;
  std::uint32_t largest_answered = 0;
  /// The refused packet is a First, whose size is the sender's path MTU.
  bool full_sized = false;
  /// When the refused READ was sent, itself included.
  std::uint32_t reads_outstanding = 0;
  Served served;
};

/// One exchange with the connection manager.
struct Connection {
  Address client;
  Address server;
  std::uint64_t service_id = 0;
  /// RDMA-CM's listening port.
  std::optional<std::uint16_t> port;
  /// A SIDR lookup, which connects nothing.
  bool lookup = false;
  Sightings requests;
  Sightings replies;
  Moment receipt;
  Moment ready;
  Moment disconnected;
  Moment rejected;
  std::uint16_t reject_reason = 0;
  bool rejected_by_client = false;
  std::uint64_t reject_private_data = 0;

  std::uint32_t client_qp = 0;
  std::uint32_t server_qp = 0;
  /// The first PSN that each side sends.
  std::optional<std::uint32_t> client_psn;
  std::optional<std::uint32_t> server_psn;
  std::uint16_t mtu = 0;
  std::uint16_t pkey = 0;
  /// Of the latest REQ. The MAC is absent without an Ethernet header.
  std::optional<Mac> next_hop;
  std::uint16_t interface = 0;
  std::uint16_t vlan = 0;
  /// What the REQ asks the data of both sides to carry.
  std::optional<std::uint8_t> traffic_class;
  /// READs at once that the REQ offered to issue and to accept.
  std::optional<std::uint8_t> offered_initiator_depth;
  std::optional<std::uint8_t> offered_responder_resources;
  std::uint8_t ttl = 0;
  Carrier carrier = Carrier::none;
  std::uint8_t ack_timeout = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t client_rnr_retry = 0;
  std::uint8_t server_rnr_retry = 0;
  /// READs that each side may have outstanding.
  std::uint8_t client_read_depth = 0;
  std::uint8_t server_read_depth = 0;
  StreamId client_stream = no_stream;
  StreamId server_stream = no_stream;

  FrameNumber first_frame() const { return requests ? requests.span.first.frame : rejected.frame; }
  bool established() const {
    return !lookup && rejected.frame == 0 &&
           (ready.frame != 0 || disconnected.frame != 0 || client_stream != no_stream ||
            server_stream != no_stream);
  }
  /// One side gave up waiting, and said so with a reject.
  bool timed_out() const { return rejected.frame != 0 && reject_reason == 4 && !lookup; }
};

/// Traffic in one direction between two hosts that exchange RDMA.
struct HostPairFacts {
  Address src;
  Address dst;
  std::uint64_t rdma_packets = 0;
  /// Of all its streams together.
  Moment last_answer;
  std::uint32_t largest_answered = 0;
  ReplayBurst worst_burst;
  /// Responses from `dst` that fit no captured request.
  Sightings orphan_responses;
  /// NAKs among them, and among responses that fit several streams.
  Sightings orphan_sequence_naks;
  Sightings orphan_rnr_naks;
  /// READ responses sent again, where the requests are unknown.
  Sightings orphan_resends;
  Sightings copies;
  /// ACKs that nothing in the capture called for: the sign of copies that reached the receiver.
  Sightings duplicate_acks;
  /// Requests with a bad CRC that the receiver accepted all the same.
  std::uint64_t damaged_but_acknowledged = 0;
  /// Datagrams for QP 1 that were cut too short to tell which handshake they are of, if any.
  std::uint64_t cut_handshakes = 0;
  bool had_good_crc = false;
  /// Those that its QPs began with, in order.
  absl::InlinedVector<std::uint16_t, 4> pkeys;
  /// By `src` as a requester, or by `dst` as its responder.
  std::map<Offence, Offences> offences;
};

struct TransportFacts {
  /// Only of streams that had any, by stream id.
  std::deque<StreamLosses> losses;
  /// Of two retries or more, in the order of their starts.
  std::vector<Stall> stalls;
  /// Of one retry, while the peer answered no stream. Only several at once mean anything.
  std::vector<Stall> brief_stalls;
  std::vector<FatalNak> fatal_naks;
  /// Only of streams that end with one.
  std::map<StreamId, Backlog> backlogs;
  std::deque<Connection> connections;
  /// Sound ones past the cap of that list.
  std::uint64_t connections_not_listed = 0;
  std::map<HostPair, HostPairFacts> host_pairs;

  /// Whether any RDMA packet went from `src` to `dst`.
  bool sees(const Address& src, const Address& dst) const {
    const auto found = host_pairs.find({src, dst});
    return found != host_pairs.end() && found->second.rdma_packets != 0;
  }
};

}  // namespace rdmascope
