#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "model/iwarp_facts.h"
#include "model/iwarp_log.h"
#include "track/iwarp/iwarp_messages.h"
#include "track/iwarp/protocol_checks.h"
#include "track/iwarp/recent.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// What all connections share. None reads what another has left here.
struct IwarpShared {
  TrackerOutput& output;
  IwarpLog log;
  /// The frame being fed.
  FrameNumber frame = 0;
  /// Shared, so that framing allocates nothing.
  std::vector<FramedFpdu> framed;
};

/// The RDMA side of a connection: turns start-up frames and FPDUs into streams and messages.
/// `from` is the index of the side that sent something.
class IwarpSession {
 public:
  /// `first` is a segment from side 0.
  IwarpSession(IwarpShared& shared, IwarpConnectionFacts& facts, const Packet& first);

  /// Notes how a side marks its packets, for when it gets a stream.
  void on_first_segment(int from, const Packet& packet);
  void on_startup(int from, StartupNote frame, Moment moment);
  void on_fpdu(int from, const FramedFpdu& fpdu);
  /// The FPDU that a side is in the middle of sending.
  void on_header(int from, const Fpdu& fpdu);
  /// Delivers the messages that will now never be complete.
  void finish_messages();
  /// Adds each side's stream and READ latency.
  void describe(IwarpConnectionFacts& facts) const;
  /// Emits the counts of a side's own stream, and starts them again.
  void report_progress(int owner, const LatencyHistogram& ack_latency);
  /// What those reports have covered in this window.
  Span reported_span(int owner) const { return ends_[owner].reported; }
  void start_window();
  /// Forgets the FPDUs that a Terminate might have quoted.
  void shrink();

  /// The stream of what a side sent last, or failing that any of the connection's. May be null.
  Stream* current_stream(int from) const {
    const End& end = ends_[from];
    if (end.current != nullptr) return end.current;
    return end.own != nullptr ? end.own : ends_[1 - from].own;
  }
  Stream* own_stream(int from) const { return ends_[from].own; }
  WantedBytes wanted_bytes(int from) const {
    return {ends_[from].wanted_bytes(Verb::send), ends_[from].wanted_bytes(Verb::write),
            ends_[1 - from].wanted_bytes(Verb::read)};
  }
  /// Null unless a sink wants the messages of that end's stream.
  IwarpMessages* messages(int from) const { return ends_[from].messages.get(); }

 private:
  struct Request {
    Moment moment;
    /// What the response will name: the sink STag and offset, or an atomic's identifier.
    std::uint32_t tag;
    std::uint64_t offset;
  };
  /// Enough of an FPDU to know it when a Terminate quotes it.
  struct Sent {
    std::array<std::uint8_t, ddp::untagged_size> header;
    Moment moment;
  };
  struct Marking {
    std::uint16_t interface = 0;
    std::uint16_t vlan = 0;
    std::uint8_t traffic_class = 0;
    std::uint8_t ttl = 0;
  };
  struct End {
    Stream* own = nullptr;
    Stream* current = nullptr;
    /// Bytes so far of the request and of the response that it is sending.
    std::array<std::uint64_t, 2> message_bytes{};
    MessageOrder order;
    Recent<Sent, 64> sent;
    /// Its READs and atomics, oldest first from `answered` on.
    std::vector<Request> requests;
    std::size_t answered = 0;
    /// The request that its peer is now answering.
    Moment being_answered;
    bool in_response = false;
    /// Every request and response since the start-up was seen, so they pair by order alone.
    bool unbroken = false;
    bool has_sent_fpdu = false;
    /// Its counts, like `completions`, are those since the last report.
    Stream row;
    Span reported;
    Marking marking;
    Durations completions;
    /// Of its READs and atomics in this window.
    LatencyHistogram latency;
    /// Null unless a sink wants the messages of its stream.
    std::unique_ptr<IwarpMessages> messages;

    std::uint16_t wanted_bytes(Verb verb) const {
      // The sinks are asked only once an FPDU has opened the stream.
      if (own == nullptr) return UINT16_MAX;
      return messages ? messages->audience().bytes_of(verb) : 0;
    }
  };

  Stream* open_stream(int owner, Moment moment);
  void lose_track(int from);
  void pass_to_messages(int from, const FramedFpdu& fpdu);
  FrameNumber follow_message(int from, const Fpdu& fpdu, Stream* stream);
  void add_request(End& requester, const Fpdu& fpdu);
  Moment take_request(End& requester, const Fpdu& response);
  FrameNumber on_terminate(int from, const Fpdu& fpdu);

  IwarpShared& shared_;
  IwarpConnectionFacts& facts_;
  std::uint32_t vni_;
  std::array<End, 2> ends_;
};

}  // namespace rdmascope
