// RDMA messages, the same for RC, UC and iWARP. Upper protocols are parsed from these.
#pragma once

#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "model/stream.h"

namespace rdmascope {

/// What befell a message on its way. A time is 0 if there was no such event.
struct MessageTransit {
  /// When a later PSN first showed that a packet of it was missing, which has since come.
  Nanos missed_at = 0;
  /// The first resend of any of its packets.
  Nanos resent_at = 0;
  /// The first response to a READ.
  Nanos answered_at = 0;
  /// It drew an RNR NAK.
  bool refused = false;
  /// The capture holds its ACK ahead of it, so its times say nothing.
  bool acknowledged_early = false;
};

/// One message, however often it was resent. A stream's messages come in the order in which they
/// were posted, each once it is complete or given up. On iWARP a SEND or WRITE does not wait for
/// an earlier READ. Those of different streams may come in another order than their times.
struct MessageEvent {
  const StreamIdentity& stream;
  /// Absent while the stream is unpaired.
  std::optional<std::uint32_t> src_qp;
  Verb verb = Verb::other;
  /// As its header declares, or else the payload that was seen.
  std::uint32_t length = 0;
  /// Of the remote buffer; on iWARP, its STag and offset. 0 for a SEND, or if its header was
  /// missed.
  std::uint32_t rkey = 0;
  std::uint64_t virtual_address = 0;
  /// In network byte order, as a number.
  std::optional<std::uint32_t> immediate;
  std::optional<std::uint32_t> invalidated_key;

  /// The earliest and the latest of its packets. For a READ those are the request and a response.
  Moment first;
  Moment last;
  /// The response that completed it. Its frame is 0 if none was seen, as for an iWARP SEND or
  /// WRITE.
  Moment completed;
  /// As much of the start of its data as was asked for and captured. Valid during the call.
  Bytes leading_bytes;
  /// Some of its packets are not in the capture.
  bool has_gap = false;
  /// Whole messages may be missing before it.
  bool follows_gap = false;
  /// The snap length took some of its headers or data.
  bool cut = false;

  /// Only RC fills this in.
  MessageTransit transit;
  /// `completed` names its own last PSN, and so times a round trip.
  bool has_own_response = false;
  /// On iWARP, the recent time from the tap to the receiver and back; 0 until TCP has shown it.
  Nanos round_trip = 0;
};

/// A resend that may concern a message which has been told already: a READ that is asked for
/// again, or on iWARP any TCP segment.
struct ResendEvent {
  StreamId stream = 0;
  Moment at;
  /// Of a READ.
  std::uint32_t rkey = 0;
  std::uint64_t virtual_address = 0;
  /// The frame that a TCP segment repeats; 0 for a READ.
  FrameNumber original = 0;
};

/// What a sink wants of one stream from now on.
struct MessageInterest {
  bool wanted = false;
  /// Taken from a message's first packet alone.
  std::uint16_t leading_bytes = 0;
  /// Other messages then cost next to nothing, which suits a sink that waits for a header.
  bool only_sends = false;
};

class MessageSink {
 public:
  virtual ~MessageSink() = default;
  virtual MessageInterest on_stream(const StreamIdentity& stream) = 0;
  /// A stream that no sink wants any more costs nothing.
  virtual MessageInterest on_message(const MessageEvent& message) = 0;
  virtual void on_resend(const ResendEvent&) {}
};

}  // namespace rdmascope
